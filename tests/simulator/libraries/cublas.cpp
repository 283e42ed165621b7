// cuBLAS: handles and the strided, batched matrix product.
#include <cublas_v2.h>

#include <algorithm>

#include "simulator/libraries/operand.h"
#include "simulator/libraries/registry.h"

namespace tare::simulator {
namespace {

struct CublasHandle : Handle {
  static constexpr const char* kind = "cuBLAS handle";
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
  int math_mode = CUBLAS_DEFAULT_MATH;
};

template <class Body>
cublasStatus_t with_handle(cublasHandle_t handle, Body body) {
  return handle == nullptr ? CUBLAS_STATUS_NOT_INITIALIZED : body(*Use<CublasHandle>(handle));
}

/// The type of alpha and beta.
cudaDataType scale_type(cublasComputeType_t compute) {
  if (compute == CUBLAS_COMPUTE_16F || compute == CUBLAS_COMPUTE_16F_PEDANTIC) return CUDA_R_16F;
  return compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC ? CUDA_R_64F : CUDA_R_32F;
}

bool is_supported(cublasComputeType_t compute, cudaDataType input, cudaDataType output) {
  switch (compute) {
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
      return (input == CUDA_R_16F || input == CUDA_R_16BF || input == CUDA_R_32F) &&
             (output == input || output == CUDA_R_32F);
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC: return input == scale_type(compute) && output == input;
    default: return false;
  }
}

/// Every licence to lose precision is used.
int input_bits(cublasComputeType_t compute, int math_mode) {
  const bool plain = compute == CUBLAS_COMPUTE_32F;
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32 || (plain && math_mode == CUBLAS_TF32_TENSOR_OP_MATH)) {
    return tf32_bits;
  }
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F || (plain && math_mode == CUBLAS_TENSOR_OP_MATH)) {
    return float16_bits;
  }
  return compute == CUBLAS_COMPUTE_32F_FAST_16BF ? bfloat16_bits : float64_bits;
}

/// A batch of column-major matrices, with the axes (batch, column, row) that they have after `operation`.
Operand matrices(const char* role, const void* data, cudaDataType type, cublasOperation_t operation, int rows,
                 int columns, int leading, int batch, std::int64_t batch_stride) {
  Operand operand{role, type, {1, batch, columns, rows}, {0, batch_stride, leading, 1}, data};
  if (operation != CUBLAS_OP_N) std::swap(operand.strides[2], operand.strides[3]);
  return operand;
}

bool is_valid(cublasOperation_t operation, int rows, int columns, int leading) {
  return (operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C) && rows >= 0 &&
         columns >= 0 && leading >= std::max(1, operation == CUBLAS_OP_N ? rows : columns);
}

Values multiply(const Values& a, const Values& b, std::int64_t batch, std::int64_t m, std::int64_t n,
                std::int64_t k) {
  Values c(batch * n * m);
  for (std::int64_t column = 0; column < batch * n; ++column) {
    for (std::int64_t inner = 0; inner < k; ++inner) {
      const double* const from = &a[(column / n * k + inner) * m];
      const double factor = b[column * k + inner];
      double* const to = &c[column * m];
      for (std::int64_t row = 0; row < m; ++row) to[row] += from[row] * factor;
    }
  }
  return c;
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
    const Product product{
        .left = matrices("A", A, Atype, transa, m, inner, lda, batchCount, strideA),
        .right = matrices("B", B, Btype, transb, inner, n, ldb, batchCount, strideB),
        .result = matrices("C", C, Ctype, CUBLAS_OP_N, m, n, ldc, batchCount, strideC),
        .alpha = scale,
        .beta = read_element(scale_type(computeType), beta),
        .input_bits = input_bits(computeType, state.math_mode),
        .workspace = state.workspace,
        .workspace_bytes = state.workspace_bytes,
        .multiply = [=](const Values& a, const Values& b) { return multiply(a, b, batchCount, m, n, inner); },
    };
    const cudaError_t error = submit_product("cublasGemmStridedBatchedEx", state.stream, product);
    return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
  });
}
