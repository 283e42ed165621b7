// A product with its bias added in cuBLASLt's epilogue, which saves a pass over the result. The ReLU epilogue
// is not used: NVIDIA does not say that it keeps NaN, and a step that has diverged must not look healthy.
#include <cublasLt.h>

#include "base/environment.h"
#include "dispatch/elementwise.h"
#include "dispatch/registry.h"
#include "libraries/cublas.h"
#include "libraries/owned.h"

namespace tare::cuda {
namespace {

/// Describes a row-major [rows, columns] matrix to cuBLASLt, as its column-major transpose.
Owned<cublasLtMatrixLayoutOpaque_t> describe(const MatrixLayout& layout, std::int64_t rows,
                                             std::int64_t columns, DType dtype) {
  if (layout.transposed) std::swap(rows, columns);
  return create(cublasLtMatrixLayoutCreate, cublasLtMatrixLayoutDestroy, cublas_type(dtype), columns, rows,
                layout.leading);
}

/// cuBLASLt's manual allows a cuBLAS handle to be used as a cuBLASLt handle.
cublasLtHandle_t as_lt(cublasHandle_t handle) { return reinterpret_cast<cublasLtHandle_t>(handle); }

class AffineByEpilogue final : public Kernel {
 public:
  AffineByEpilogue(const Affine& op, const Signature& signature, const Gemm& p)
      : cublas_(Cublas::of(signature.device)),
        product_(create(cublasLtMatmulDescCreate, cublasLtMatmulDescDestroy,
                        cublas_compute_type(signature.inputs[0].dtype, op.allows_tf32), CUDA_R_32F)),
        a_(describe(p.a, p.m, p.k, signature.inputs[0].dtype)),
        b_(describe(p.b, p.k, p.n, signature.inputs[0].dtype)),
        c_(describe({false, p.c_leading}, p.m, p.n, signature.inputs[0].dtype)) {
    set(CUBLASLT_MATMUL_DESC_TRANSA, cublas_operation(p.b));
    set(CUBLASLT_MATMUL_DESC_TRANSB, cublas_operation(p.a));
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  }

  /// Returns false if cuBLASLt has no algorithm for the problem.
  bool choose_algorithm(const Signature& signature) {
    const auto preference = create(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &value, sizeof value),
            "cublasLtMatmulPreferenceSetAttribute");
    };
    const auto alignment = [](const TensorSpec& spec) {
      return static_cast<std::uint32_t>(spec.alignment());
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{cublas_.workspace_bytes()});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(signature.inputs[1]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(signature.inputs[0]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(signature.outputs[0]));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(signature.outputs[0]));
    // The other reduction schemes round partial sums to the result's dtype.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});

    Gpu& gpu = Gpu::of(signature.device);
    const OnDevice current(gpu.index());
    int found = 0;
    cublas_.queue(gpu.stream().get(), [&](cublasHandle_t handle, void* workspace) {
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, workspace);  // The heuristic looks only at its alignment.
      const cublasStatus_t result =
          cublasLtMatmulAlgoGetHeuristic(as_lt(handle), product_.get(), b_.get(), a_.get(), c_.get(),
                                         c_.get(), preference.get(), 1, &choice_, &found);
      if (result != CUBLAS_STATUS_SUCCESS) found = 0;
    });
    return found > 0;
  }

  void run(const Launch& launch) const override {
    static constexpr float one = 1, zero = 0;
    cublas_.queue(launch.stream, [&](cublasHandle_t handle, void* workspace) {
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, launch.inputs[2]);
      check(cublasLtMatmul(as_lt(handle), product_.get(), &one, launch.inputs[1], b_.get(), launch.inputs[0],
                           a_.get(), &zero, launch.outputs[0], c_.get(), launch.outputs[0], c_.get(),
                           &choice_.algo, workspace, cublas_.workspace_bytes(),
                           static_cast<cudaStream_t>(launch.stream)),
            "cublasLtMatmul");
    });
  }

 private:
  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T value) const {
    check(cublasLtMatmulDescSetAttribute(product_.get(), name, static_cast<const void*>(&value), sizeof(T)),
          "cublasLtMatmulDescSetAttribute");
  }

  Cublas& cublas_;
  Owned<cublasLtMatmulDescOpaque_t> product_;
  Owned<cublasLtMatrixLayoutOpaque_t> a_, b_, c_;
  cublasLtMatmulHeuristicResult_t choice_{};
};

class AffineInTwoSteps final : public Kernel {
 public:
  AffineInTwoSteps(std::shared_ptr<const Kernel> multiply, const Signature& signature)
      : multiply_(std::move(multiply)) {
    const TensorSpec& y = signature.outputs[0];
    add_ = prepare(Elementwise("matmul", "Add", y.dtype, y.shape, y.dtype),
                   {signature.device, {y, signature.inputs[2]}, {y}});
  }

  void run(const Launch& launch) const override {
    void* const terms[] = {launch.outputs[0], launch.inputs[2]};
    multiply_->run({.inputs = launch.inputs.first(2), .outputs = launch.outputs, .stream = launch.stream});
    add_->run({.inputs = terms, .outputs = launch.outputs, .stream = launch.stream});
  }

 private:
  std::shared_ptr<const Kernel> multiply_, add_;
};

std::unique_ptr<Kernel> prepare_affine(const Op& any, const Signature& signature) {
  const auto& op = static_cast<const Affine&>(any);
  const Signature product{signature.device, {signature.inputs[0], signature.inputs[1]}, signature.outputs};
  auto multiply = prepare(MatMul(op.allows_tf32), product);  // Throws if the sizes are too large for cuBLAS.
  if (signature.inputs[2].alignment() == 16 && environment_switch("TARE_CUBLAS_EPILOGUE", true)) {
    auto kernel = std::make_unique<AffineByEpilogue>(op, signature, Gemm::of(product));
    if (kernel->choose_algorithm(signature)) return kernel;
  }
  return std::make_unique<AffineInTwoSteps>(std::move(multiply), signature);
}

const KernelRegistration registration(typeid(Affine), DeviceType::cuda, prepare_affine, {.cached = true});

}  // namespace
}  // namespace tare::cuda
