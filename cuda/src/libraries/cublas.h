// Matrix products through cuBLAS.
#pragma once

#include <cublas_v2.h>

#include <mutex>

#include "device/gpu.h"
#include "matmul/op.h"

namespace tare::cuda {

void check(cublasStatus_t result, std::string_view call);

cudaDataType cublas_type(DType dtype);
cublasComputeType_t cublas_compute_type(DType dtype, bool allows_tf32);
inline cublasOperation_t cublas_operation(const MatrixLayout& layout) {
  return layout.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/// A GPU's cuBLAS handle and workspace, used by one thread at a time. cuBLAS is column-major, and a row-major
/// c = a b has the same memory layout as a column-major c' = b' a', so callers swap the operands.
class Cublas {
 public:
  explicit Cublas(Gpu& gpu);
  static Cublas& of(Device device) { return Gpu::of(device).library<Cublas>(); }

  std::size_t workspace_bytes() const { return workspace_bytes_; }

  /// Sets the handle's stream to `stream`, and runs `calls(handle, workspace)`.
  template <class Calls>
  void queue(void* stream, Calls calls) {
    const std::lock_guard lock(mutex_);  // One call may queue several kernels that share the workspace.
    use(static_cast<cudaStream_t>(stream));
    calls(handle_.get(), workspace_.get());
  }

 private:
  void use(cudaStream_t stream);

  cudaStream_t main_;
  bool is_on_main_ = false;
  std::mutex mutex_;
  std::size_t workspace_bytes_;
  Buffer workspace_;
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> handle_{nullptr, cublasDestroy};
};

}  // namespace tare::cuda
