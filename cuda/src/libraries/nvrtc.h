#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>

#include "device/gpu.h"

namespace tare::cuda {

/// One kernel, compiled at run time for a GPU and loaded.
class GeneratedKernel {
 public:
  /// Returns the kernel for `source`. It is compiled only if it is neither already loaded nor in the disk
  /// cache.
  static std::shared_ptr<const GeneratedKernel> of(const std::string& source, const char* name, Gpu& gpu);

  GeneratedKernel(const std::string& source, const char* name, Gpu& gpu);
  GeneratedKernel(const GeneratedKernel&) = delete;
  GeneratedKernel& operator=(const GeneratedKernel&) = delete;
  ~GeneratedKernel() = default;

  /// Launches the kernel. `argument` points to its only parameter.
  void launch(dim3 blocks, dim3 threads, void* argument, void* stream) const;

 private:
  struct Unload {
    void operator()(cudaLibrary_t library) const;
    Gpu* gpu;
  };

  std::unique_ptr<CUlib_st, Unload> library_;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace tare::cuda
