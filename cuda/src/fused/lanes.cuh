// Reductions across threads, for both hand-written and generated kernels. The threads that share one result
// are called its lanes. NVRTC compiles this file, so it cannot include anything.
#pragma once

namespace tare::cuda {

/// Returns `value` from the thread in this warp whose index differs by `bit`. `T` is a number or a struct of
/// two numbers.
template <class T>
__device__ T from_partner(T value, int bit) {
  if constexpr (requires { T(1) * value; }) {
    return __shfl_xor_sync(0xFFFFFFFFU, value, bit);
  } else {
    const auto [first, second] = value;
    return {from_partner(first, bit), from_partner(second, bit)};
  }
}

/// Merges the values of `lanes` threads whose indices are `apart` from one another. Both numbers are powers
/// of two. All `threads` of the block must call it. It uses shuffles within a warp, and shared memory between
/// warps.
template <int threads, class T, class Merge>
__device__ T merge_lanes(T value, int lanes, int apart, Merge merge) {
  __shared__ T of_thread[threads];
  for (int bit = apart; bit < lanes * apart; bit *= 2) {
    if (bit < 32) {
      value = merge(value, from_partner(value, bit));
      continue;
    }
    of_thread[threadIdx.x] = value;
    __syncthreads();
    value = merge(value, of_thread[threadIdx.x ^ bit]);
    __syncthreads();
  }
  return value;
}

}  // namespace tare::cuda
