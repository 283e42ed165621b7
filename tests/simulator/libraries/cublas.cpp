// cuBLAS: handles and the strided, batched matrix product.
#include "simulator/libraries/cublas_product.h"

namespace tare::simulator {
namespace {

template <class Body>
cublasStatus_t with_handle(cublasHandle_t handle, Body body) {
  return handle == nullptr ? CUBLAS_STATUS_NOT_INITIALIZED : body(*Use<CublasHandle>(handle));
}

}  // namespace
}  // namespace tare::simulator

using namespace tare::simulator;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (must_fail("cublasCreate")) return CUBLAS_STATUS_ALLOC_FAILED;
  if (handle == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  *handle = static_cast<cublasHandle_t>(Registry<CublasHandle>::add(std::make_shared<CublasHandle>()));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (must_fail("cublasDestroy")) return CUBLAS_STATUS_NOT_INITIALIZED;
  return with_handle(handle, [&](CublasHandle&) {
    Registry<CublasHandle>::remove(handle);
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
  if (must_fail("cublasSetStream")) return CUBLAS_STATUS_NOT_INITIALIZED;
  return with_handle(handle, [&](CublasHandle& state) {
    state.stream = streamId;
    state.workspace_bytes = 0;  // Even if the stream is the same one.
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t workspaceSizeInBytes) {
  if (must_fail("cublasSetWorkspace")) return CUBLAS_STATUS_NOT_INITIALIZED;
  return with_handle(handle, [&](CublasHandle& state) {
    if (!is_aligned(workspace, workspace_alignment)) return CUBLAS_STATUS_INVALID_VALUE;
    state.workspace = workspace;
    state.workspace_bytes = workspaceSizeInBytes;
    return CUBLAS_STATUS_SUCCESS;
  });
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  if (must_fail("cublasSetMathMode")) return CUBLAS_STATUS_NOT_INITIALIZED;
  return with_handle(handle, [&](CublasHandle& state) {
    const int without_flag = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    if (without_flag > CUBLAS_TF32_TENSOR_OP_MATH) return CUBLAS_STATUS_INVALID_VALUE;
    state.math_mode = without_flag;
    return CUBLAS_STATUS_SUCCESS;
  });
}

const char* cublasGetStatusName(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
    case CUBLAS_STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
    case CUBLAS_STATUS_ALLOC_FAILED: return "CUBLAS_STATUS_ALLOC_FAILED";
    case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
    case CUBLAS_STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
    case CUBLAS_STATUS_NOT_SUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
    default: return "a status that the simulated cuBLAS never returns";
  }
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int* value) {
  if (must_fail("cublasGetProperty") || value == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  switch (type) {
    case MAJOR_VERSION: *value = CUBLAS_VER_MAJOR; break;
    case MINOR_VERSION: *value = CUBLAS_VER_MINOR; break;
    case PATCH_LEVEL: *value = CUBLAS_VER_PATCH; break;
    default: return CUBLAS_STATUS_INVALID_VALUE;
  }
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t transa,
                                          cublasOperation_t transb, int m, int n, int k, const void* alpha,
                                          const void* A, cudaDataType Atype, int lda, long long strideA,
                                          const void* B, cudaDataType Btype, int ldb, long long strideB,
                                          const void* beta, void* C, cudaDataType Ctype, int ldc,
                                          long long strideC, int batchCount, cublasComputeType_t computeType,
                                          cublasGemmAlgo_t algo) {
  if (must_fail("cublasGemmStridedBatchedEx")) return CUBLAS_STATUS_EXECUTION_FAILED;
  return with_handle(handle, [&](const CublasHandle& state) {
    if (!is_valid(transa, m, k, lda) || !is_valid(transb, k, n, ldb) || !is_valid(CUBLAS_OP_N, m, n, ldc) ||
        batchCount < 0 || alpha == nullptr || beta == nullptr) {
      return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (Atype != Btype || !is_supported(computeType, Atype, Ctype) ||
        (algo != CUBLAS_GEMM_DEFAULT && algo != CUBLAS_GEMM_DEFAULT_TENSOR_OP)) {
      return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    if (m == 0 || n == 0 || batchCount == 0) return CUBLAS_STATUS_SUCCESS;
    if (state.workspace_bytes == 0 && is_capturing(state.stream)) {
      violation("cuBLAS is captured with no workspace from the caller (cublasSetStream discards it)");
    }

    const double scale = read_element(scale_type(computeType), alpha);
    const int inner = scale == 0 ? 0 : k;  // As in BLAS, a zero alpha leaves A and B unread.
    const Gemm gemm{computeType, batchCount, m, n, inner};
    const Product product{
        .left = matrices("A", A, Atype, transa, m, inner, lda, batchCount, strideA),
        .right = matrices("B", B, Btype, transb, inner, n, ldb, batchCount, strideB),
        .result = matrices("C", C, Ctype, CUBLAS_OP_N, m, n, ldc, batchCount, strideC),
        .alpha = scale,
        .beta = read_element(scale_type(computeType), beta),
        .input_bits = input_bits(computeType, state.math_mode),
        .workspace = state.workspace,
        .workspace_bytes = state.workspace_bytes,
        .multiply = [gemm](const Values& a, const Values& b) { return gemm.multiply(a, b, 0, gemm.k); },
    };
    const cudaError_t error = submit_product("cublasGemmStridedBatchedEx", state.stream, product);
    return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
  });
}
