// What all kernels share: the one function that launches them, grid-stride loops and the status word.
#pragma once

#include <cuda_runtime.h>
#include <tare/core/op.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/portable.h"
#include "device/check.h"
// clang-format off: these include nothing, so their order matters.
#include "fused/halves.cuh"
#include "fused/runs.cuh"
#include "fused/lanes.cuh"
#include "fused/grids.cuh"
// clang-format on

namespace tare::cuda {

inline constexpr int warp_size = 32;
/// Enough blocks to fill any GPU many times over. Kernels cover larger sizes with a grid-stride loop.
inline constexpr std::int64_t most_blocks = 1 << 14;

struct Grid {
  dim3 blocks, threads;
};

/// Returns a grid for `count` tasks, with `per_block` tasks in each block. `count` must be at least 1.
inline Grid grid_for(std::int64_t count, std::int64_t per_block = block_size, unsigned threads = block_size) {
  return {static_cast<unsigned>(std::min((count + per_block - 1) / per_block, most_blocks)), threads};
}

/// Returns the smallest power of two that is at least `wanted`, capped at `most`.
inline int power_of_two(std::int64_t wanted, int most) {
  return static_cast<int>(std::min<std::uint64_t>(std::bit_ceil<std::uint64_t>(wanted), most));
}

template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), const Grid& grid, const Launch& launch,
                   const Arguments&... arguments) {
  cudaLaunchConfig_t configuration{};
  configuration.gridDim = grid.blocks;
  configuration.blockDim = grid.threads;
  configuration.stream = static_cast<cudaStream_t>(launch.stream);
  check(cudaLaunchKernelEx(&configuration, kernel, arguments...), "cudaLaunchKernelEx");
}

// A grid-stride loop is written `for (auto i = first_task(); i < count; i += task_stride())`.
template <class Index = std::int64_t>
__device__ Index first_task() {
  return static_cast<Index>(blockIdx.x) * static_cast<Index>(blockDim.x) + static_cast<Index>(threadIdx.x);
}
template <class Index = std::int64_t>
__device__ Index task_stride() {
  return static_cast<Index>(gridDim.x) * static_cast<Index>(blockDim.x);
}

/// A one-element stand-in for a SIMD pack, for code that is shared with the CPU.
template <class T>
struct OneLane {
  TARE_PORTABLE T load(const T* from) const { return *from; }
  TARE_PORTABLE void store(T* to, T value) const { *to = value; }
};

/// Calls `f(Stored{})` with the type of the elements of a floating-point tensor.
template <class F>
void with_stored_real(DType dtype, F f) {
  switch (dtype) {
    case bfloat16: return f(BFloat16{});
    case float16: return f(Float16{});
    case float64: return f(double{});
    default: return f(float{});
  }
}

/// Records in the status word that `value` is out of range for `limit`, unless an error is already recorded.
__device__ inline void report(StatusRef status, std::int64_t value, std::int64_t limit) {
  if (atomicCAS(&status.word->site, 0ULL, status.site) == 0) {
    status.word->value = value;
    status.word->limit = limit;
  }
}

}  // namespace tare::cuda
