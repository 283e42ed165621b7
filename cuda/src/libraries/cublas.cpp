#include <cublas_v2.h>

#include <climits>

#include "device/gpu.h"
#include "matmul/op.h"
#include "runtime/fail.h"

namespace tare::cuda {
namespace {

void check(cublasStatus_t result, std::string_view call) {
  if (result != CUBLAS_STATUS_SUCCESS)
    fail<DeviceError>("{} failed with {}", call, cublasGetStatusName(result));
}

class Cublas {
 public:
  // The sizes are those that cuBLAS's manual recommends. With a workspace of ours, it allocates none during a
  // call.
  explicit Cublas(Gpu& gpu)
      : main_(gpu.stream().get()),
        workspace_bytes_((gpu.properties().major >= 9 ? 32_MiB : 4_MiB).count()),
        workspace_(device_buffer(workspace_bytes_)) {
    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle), "cublasCreate");
    handle_.reset(handle);
    check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "cublasSetMathMode");
  }

  /// cuBLAS is column-major. A row-major c = a b is the same memory as a column-major c' = b' a', so the
  /// operands swap.
  void multiply(const Gemm& p, DType dtype, bool allows_tf32, const void* a, const void* b, void* c,
                cudaStream_t stream) {
    const bool wide = dtype == float64;
    const auto factor = [&](bool one) -> const void* {
      static constexpr float floats[] = {0, 1};
      static constexpr double doubles[] = {0, 1};
      return wide ? static_cast<const void*>(&doubles[one ? 1 : 0]) : &floats[one ? 1 : 0];
    };
    const cudaDataType type = wide               ? CUDA_R_64F
                              : dtype == float32 ? CUDA_R_32F
                              : dtype == float16 ? CUDA_R_16F
                                                 : CUDA_R_16BF;
    const cublasComputeType_t compute = wide                              ? CUBLAS_COMPUTE_64F
                                        : dtype == float32 && allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                          : CUBLAS_COMPUTE_32F;
    const auto operation = [](const MatrixLayout& layout) {
      return layout.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };

    const std::lock_guard lock(mutex_);  // One call may queue several kernels that share the workspace.
    use(stream);
    // clang-format off
    check(cublasGemmStridedBatchedEx(
              handle_.get(), operation(p.b), operation(p.a), narrow(p.n), narrow(p.m), narrow(p.k),
              factor(true),
              b, type, narrow(p.b.leading), p.b.batch_stride,
              a, type, narrow(p.a.leading), p.a.batch_stride,
              factor(p.accumulate == Accumulate::yes),
              c, type, narrow(p.c_leading), p.m * p.n,
              narrow(p.batch), compute, CUBLAS_GEMM_DEFAULT),
          "cublasGemmStridedBatchedEx");
    // clang-format on
  }

 private:
  /// Any stream but the main one is being captured, and its graph will run on the main one. So one workspace
  /// serves.
  void use(cudaStream_t stream) {
    if (stream == main_ && is_on_main_) return;
    is_on_main_ = false;
    check(cublasSetStream(handle_.get(), stream), "cublasSetStream");  // First, as it discards the workspace.
    check(cublasSetWorkspace(handle_.get(), workspace_.get(), workspace_bytes_), "cublasSetWorkspace");
    is_on_main_ = stream == main_;
  }

  cudaStream_t main_;
  bool is_on_main_ = false;
  std::mutex mutex_;
  std::size_t workspace_bytes_;
  Buffer workspace_;
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> handle_{nullptr, cublasDestroy};
};

class MatMulOnGpu final : public Kernel {
 public:
  MatMulOnGpu(const MatMul& op, const Signature& signature)
      : problem_(Gemm::of(signature)),
        dtype_(signature.inputs[0].dtype),
        allows_tf32_(op.allows_tf32),
        cublas_(Gpu::of(signature.device).library<Cublas>()) {
    const Gemm& p = problem_;
    if (std::max({p.batch, p.m, p.n, p.k, p.a.leading, p.b.leading, p.c_leading}) > INT_MAX) {
      fail<ShapeError>("matmul: got {} and {}, but on a GPU no extent or stride may exceed {}",
                       signature.inputs[0].shape, signature.inputs[1].shape, INT_MAX);
    }
  }

  void run(const Launch& launch) const override {
    cublas_.multiply(problem_, dtype_, allows_tf32_, launch.inputs[0], launch.inputs[1], launch.outputs[0],
                     static_cast<cudaStream_t>(launch.stream));
  }

 private:
  Gemm problem_;
  DType dtype_;
  bool allows_tf32_;
  Cublas& cublas_;
};

const KernelFor<MatMul, MatMulOnGpu> registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
