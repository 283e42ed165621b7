// The CUDA kernel for the op in custom_op.cpp. A kernel must queue its work on the stream it is given, and
// must never allocate or synchronise, so that it can be captured in a CUDA graph.
#include <cuda_runtime.h>
#include <tare/core/error.h>

#include <cmath>

#include "custom_op.h"

namespace {

__global__ void cube_roots(std::int64_t count, const float* x, float* y) {
  const std::int64_t i = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = std::cbrt(x[i]);
}

struct CubeRootOnGpu : tare::Kernel {
  CubeRootOnGpu(const CubeRoot& /*op*/, const tare::Signature& signature)
      : count(signature.inputs[0].shape.elements()) {}
  void run(const tare::Launch& launch) const override {
    cudaLaunchConfig_t grid{};
    grid.blockDim = 256;
    grid.gridDim = static_cast<unsigned>((count + 255) / 256);
    grid.stream = static_cast<cudaStream_t>(launch.stream);
    const cudaError_t result =
        cudaLaunchKernelEx(&grid, cube_roots, count, launch.in<float>(0), launch.out<float>());
    if (result != cudaSuccess) throw tare::DeviceError(cudaGetErrorString(result));
  }
  std::int64_t count;
};

const tare::KernelFor<CubeRoot, CubeRootOnGpu> registration(tare::DeviceType::cuda);

}  // namespace
