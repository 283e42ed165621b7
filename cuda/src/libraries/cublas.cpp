#include "libraries/cublas.h"

#include <climits>

#include "base/fail.h"

namespace tare::cuda {

void check(cublasStatus_t result, std::string_view call) {
  if (result != CUBLAS_STATUS_SUCCESS)
    fail<DeviceError>("{} failed with {}", call, cublasGetStatusName(result));
}

cudaDataType cublas_type(DType dtype) {
  if (dtype == float32 || dtype == float64) return dtype == float32 ? CUDA_R_32F : CUDA_R_64F;
  return dtype == float16 ? CUDA_R_16F : CUDA_R_16BF;
}

cublasComputeType_t cublas_compute_type(DType dtype, bool allows_tf32) {
  if (dtype == float64) return CUBLAS_COMPUTE_64F;
  return dtype == float32 && allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

// The sizes are those that cuBLAS's manual recommends. With a workspace of ours, it allocates none during a
// call.
Cublas::Cublas(Gpu& gpu)
    : main_(gpu.stream().get()),
      workspace_bytes_((gpu.properties().major >= 9 ? 32_MiB : 4_MiB).count()),
      workspace_(device_buffer(workspace_bytes_)) {
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "cublasCreate");
  handle_.reset(handle);
  check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "cublasSetMathMode");
}

// Any stream but the main one is being captured, and its graph will run on the main one. So one workspace
// serves.
void Cublas::use(cudaStream_t stream) {
  if (stream == main_ && is_on_main_) return;
  is_on_main_ = false;
  check(cublasSetStream(handle_.get(), stream), "cublasSetStream");  // First, as it discards the workspace.
  check(cublasSetWorkspace(handle_.get(), workspace_.get(), workspace_bytes_), "cublasSetWorkspace");
  is_on_main_ = stream == main_;
}

namespace {

/// The output may be float32 beside 16-bit operands, so that a sum of products is not rounded at each.
class MatMulOnGpu final : public Kernel {
 public:
  MatMulOnGpu(const MatMul& op, const Signature& signature)
      : problem_(Gemm::of(signature)),
        operands_(cublas_type(signature.inputs[0].dtype)),
        result_(cublas_type(signature.outputs[0].dtype)),
        compute_(cublas_compute_type(signature.inputs[0].dtype, op.allows_tf32)),
        cublas_(Cublas::of(signature.device)) {
    const Gemm& p = problem_;
    if (std::max({p.batch, p.m, p.n, p.k, p.a.leading, p.b.leading, p.c_leading}) > INT_MAX) {
      fail<ShapeError>("matmul: got {} and {}, but on a GPU no extent or stride may exceed {}",
                       signature.inputs[0].shape, signature.inputs[1].shape, INT_MAX);
    }
  }

  void run(const Launch& launch) const override {
    const Gemm& p = problem_;
    const auto factor = [&](bool one) -> const void* {
      static constexpr float floats[] = {0, 1};
      static constexpr double doubles[] = {0, 1};
      return result_ == CUDA_R_64F ? static_cast<const void*>(&doubles[one ? 1 : 0]) : &floats[one ? 1 : 0];
    };
    const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };
    cublas_.queue(launch.stream, [&](cublasHandle_t handle, void* /*workspace*/) {
      // clang-format off
      check(cublasGemmStridedBatchedEx(
                handle, cublas_operation(p.b), cublas_operation(p.a), narrow(p.n), narrow(p.m), narrow(p.k),
                factor(true),
                launch.inputs[1], operands_, narrow(p.b.leading), p.b.batch_stride,
                launch.inputs[0], operands_, narrow(p.a.leading), p.a.batch_stride,
                factor(p.accumulate == Accumulate::yes),
                launch.outputs[0], result_, narrow(p.c_leading), p.m * p.n,
                narrow(p.batch), compute_, CUBLAS_GEMM_DEFAULT),
            "cublasGemmStridedBatchedEx");
      // clang-format on
    });
  }

 private:
  Gemm problem_;
  cudaDataType operands_, result_;
  cublasComputeType_t compute_;
  Cublas& cublas_;
};

const KernelFor<MatMul, MatMulOnGpu> registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
