// How threads share work, in our own kernels and in generated ones. So it includes nothing.
#pragma once

namespace tare::cuda {

/// What the thread of this warp has whose number differs by `bit`: a number, or a struct of two.
template <class T>
__device__ T from_partner(T value, int bit) {
  if constexpr (requires { T(1) * value; }) {
    return __shfl_xor_sync(0xFFFFFFFFU, value, bit);
  } else {
    const auto [first, second] = value;
    return {from_partner(first, bit), from_partner(second, bit)};
  }
}

/// Merges the values of `lanes` threads that are `apart` from one another; both are powers of two. All
/// `threads` of the block must call it. Only what crosses warps goes through shared memory.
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
