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

// The workspace sizes are those that cuBLAS's manual recommends. Given a workspace, cuBLAS allocates nothing
// during a call.
Cublas::Cublas(Gpu& gpu)
    : main_(gpu.stream().get()),
      workspace_bytes_((gpu.properties().major >= 9 ? 32_MiB : 4_MiB).count()),
      workspace_(device_buffer(workspace_bytes_)) {
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle), "cublasCreate");
  handle_.reset(handle);
  check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "cublasSetMathMode");
}

// One workspace is enough: any stream other than the main stream is being captured, and its graph will run on
// the main stream.
void Cublas::use(cudaStream_t stream) {
  if (stream == main_ && is_on_main_) return;
  is_on_main_ = false;
  // This resets the workspace, so it comes first.
  check(cublasSetStream(handle_.get(), stream), "cublasSetStream");
  check(cublasSetWorkspace(handle_.get(), workspace_.get(), workspace_bytes_), "cublasSetWorkspace");
  is_on_main_ = stream == main_;
}

namespace {

/// With 16-bit operands the output may be float32, so that accumulating several products does not round after
/// each.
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
