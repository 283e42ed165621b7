#include "simulator/libraries/cublaslt_descriptors.h"

#include <cstring>

namespace tare::simulator {
namespace {

struct LtHandle {
  static constexpr const char* kind = "cuBLASLt handle";
  int device = current_device();
};

template <class Object, class Token>
cublasStatus_t create(const char* call, Token* token, const Object& object) {
  if (must_fail(call)) return CUBLAS_STATUS_ALLOC_FAILED;
  if (token == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  *token = static_cast<Token>(Registry<Object>::add(std::make_shared<Object>(object)));
  return CUBLAS_STATUS_SUCCESS;
}

template <class Object>
cublasStatus_t destroy(const char* call, void* token) {
  if (must_fail(call)) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (token != nullptr) Registry<Object>::remove(token);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t set(T& attribute, const void* value, std::size_t bytes) {
  if (value == nullptr || bytes != sizeof(T)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&attribute), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

void check_lt_handle(cublasLtHandle_t handle) {
  if (Registry<CublasHandle>::contains(handle)) {
    expect_current_device(*Registry<CublasHandle>::find(handle));
  } else {
    expect_current_device(*Registry<LtHandle>::find(handle));
  }
}

}  // namespace tare::simulator

using namespace tare::simulator;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* lightHandle) {
  return create(__func__, lightHandle, LtHandle{});
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
  return lightHandle == nullptr ? CUBLAS_STATUS_NOT_INITIALIZED : destroy<LtHandle>(__func__, lightHandle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmulDesc, cublasComputeType_t computeType,
                                        cudaDataType_t scaleType) {
  return create(__func__, matmulDesc, LtOperation{computeType, scaleType});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
  return destroy<LtOperation>(__func__, matmulDesc);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void* buf,
                                              size_t sizeInBytes) {
  if (must_fail(__func__) || matmulDesc == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  LtOperation& operation = *Registry<LtOperation>::find(matmulDesc);
  switch (attr) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set(operation.transpose_a, buf, sizeInBytes);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set(operation.transpose_b, buf, sizeInBytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(operation.epilogue, buf, sizeInBytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(operation.bias, buf, sizeInBytes);
    default: violation("cuBLASLt's matmul attribute " + std::to_string(attr) + " is not simulated");
  }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* matLayout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  return create(__func__, matLayout,
                LtLayout{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(cols), ld});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
  return destroy<LtLayout>(__func__, matLayout);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* pref) {
  return create(__func__, pref, LtPreference{});
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
  return destroy<LtPreference>(__func__, pref);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void* buf, size_t sizeInBytes) {
  if (must_fail(__func__) || pref == nullptr) return CUBLAS_STATUS_INVALID_VALUE;
  LtPreference& preference = *Registry<LtPreference>::find(pref);
  switch (attr) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return set(preference.workspace_bytes, buf, sizeInBytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return set(preference.reductions, buf, sizeInBytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
      return set(preference.alignments[attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES], buf, sizeInBytes);
    default: violation("cuBLASLt's preference " + std::to_string(attr) + " is not simulated");
  }
}
