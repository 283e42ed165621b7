// What cuBLASLt's descriptors hold. As in cuBLASLt, their values are checked only when they are used.
#pragma once

#include <cublasLt.h>

#include "simulator/libraries/cublas_product.h"

namespace tare::simulator {

struct LtOperation {
  static constexpr const char* kind = "cuBLASLt matmul descriptor";

  cublasComputeType_t compute;
  cudaDataType scale;
  // These are integers, since the caller's bytes may be no enumerator.
  std::int32_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;

  bool has_bias() const { return (epilogue & CUBLASLT_EPILOGUE_BIAS) != 0; }
  bool has_relu() const { return (epilogue & CUBLASLT_EPILOGUE_RELU) != 0; }
};

/// Of a column-major matrix as it is stored, before any transposition.
struct LtLayout {
  static constexpr const char* kind = "cuBLASLt matrix layout";

  cudaDataType type;
  std::int64_t rows, columns, leading;
};

struct LtPreference {
  static constexpr const char* kind = "cuBLASLt matmul preference";

  std::uint64_t workspace_bytes = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  std::array<std::uint32_t, 4> alignments{256, 256, 256, 256};  ///< Of A, B, C and D.
};

/// A cuBLAS handle will do, but lends none of its settings. Threads may share either kind here.
void check_lt_handle(cublasLtHandle_t handle);

}  // namespace tare::simulator
