// What all kernels share: the one function that launches them, grid-stride loops and the status word.
#pragma once

#include <cuda_runtime.h>
#include <tare/core/op.h>

#include <algorithm>
#include <cstdint>

#include "device/check.h"
#include "fused/lanes.cuh"

namespace tare::cuda {

inline constexpr int warp_size = 32;
inline constexpr int block_size = 256;
/// Enough to fill any GPU many times over. Kernels loop over what is left.
inline constexpr std::int64_t most_blocks = 1 << 14;

struct Grid {
  dim3 blocks, threads;
};

/// A grid for `count` tasks, at least one, with `per_block` of them in each block.
inline Grid grid_for(std::int64_t count, std::int64_t per_block = block_size, unsigned threads = block_size) {
  return {static_cast<unsigned>(std::min((count + per_block - 1) / per_block, most_blocks)), threads};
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

/// The elements in 16 bytes, which is the most that a thread can read or write at once.
template <class T>
inline constexpr int run_width_of = 16 / sizeof(T);
template <class T>
using FullRun = Run<T, run_width_of<T>>;

__device__ inline bool starts_a_run(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
}

// These two allow any address, so that the order of a sum need not depend on it.
template <class T>
__device__ FullRun<T> load_run(const T* from) {
  if (starts_a_run(from)) return *reinterpret_cast<const FullRun<T>*>(from);
  FullRun<T> run;
  for (int k = 0; k < run_width_of<T>; ++k) run.each[k] = from[k];
  return run;
}

template <class T>
__device__ void store_run(T* to, const FullRun<T>& run) {
  if (starts_a_run(to)) {
    *reinterpret_cast<FullRun<T>*>(to) = run;
    return;
  }
  for (int k = 0; k < run_width_of<T>; ++k) to[k] = run.each[k];
}

// for (auto i = first_task(); i < count; i += task_stride())
__device__ inline std::int64_t first_task() { return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline std::int64_t task_stride() { return std::int64_t{gridDim.x} * blockDim.x; }

/// Notes that `value` is not below `limit`, unless an earlier fault was noted.
__device__ inline void report(StatusRef status, std::int64_t value, std::int64_t limit) {
  if (atomicCAS(&status.word->site, 0ULL, status.site) == 0) {
    status.word->value = value;
    status.word->limit = limit;
  }
}

}  // namespace tare::cuda
