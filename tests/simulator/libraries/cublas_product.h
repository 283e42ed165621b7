// What cuBLAS and cuBLASLt share: a handle, the rules of a matrix product, and its arithmetic.
#pragma once

#include <cublas_v2.h>

#include "simulator/libraries/operand.h"
#include "simulator/libraries/registry.h"

namespace tare::simulator {

struct CublasHandle : Handle {
  static constexpr const char* kind = "cuBLAS handle";
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;
  int math_mode = CUBLAS_DEFAULT_MATH;
};

/// The type of alpha and beta, and of the sums.
cudaDataType scale_type(cublasComputeType_t compute);
bool is_supported(cublasComputeType_t compute, cudaDataType input, cudaDataType output);
/// What the inputs are rounded to on the current device. Every licence to lose precision is used.
int input_bits(cublasComputeType_t compute, int math_mode = CUBLAS_DEFAULT_MATH);

/// The rows and columns are those that the matrix has after `operation`.
bool is_valid(cublasOperation_t operation, std::int64_t rows, std::int64_t columns, std::int64_t leading);
/// A batch of column-major matrices, with the axes (batch, column, row) that they have after `operation`.
Operand matrices(const char* role, const void* data, cudaDataType type, cublasOperation_t operation,
                 std::int64_t rows, std::int64_t columns, std::int64_t leading, std::int64_t batch = 1,
                 std::int64_t batch_stride = 0);

/// A batch of products of (m, k) by (k, n).
struct Gemm {
  cublasComputeType_t compute;
  std::int64_t batch, m, n, k;

  /// Sums the terms [first, end) of the k that each element has.
  Values multiply(const Values& a, const Values& b, std::int64_t first, std::int64_t end) const;
};

}  // namespace tare::simulator
