#include "simulator/libraries/cublas_product.h"

#include <algorithm>

namespace tare::simulator {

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

int input_bits(cublasComputeType_t compute, int math_mode) {
  const bool plain = compute == CUBLAS_COMPUTE_32F;
  if (compute == CUBLAS_COMPUTE_32F_FAST_16F || (plain && math_mode == CUBLAS_TENSOR_OP_MATH)) {
    return float16_bits;
  }
  if (!is_ampere_or_later(current_device())) return float64_bits;
  if (compute == CUBLAS_COMPUTE_32F_FAST_TF32 || (plain && math_mode == CUBLAS_TF32_TENSOR_OP_MATH)) {
    return tf32_bits;
  }
  return compute == CUBLAS_COMPUTE_32F_FAST_16BF ? bfloat16_bits : float64_bits;
}

Operand matrices(const char* role, const void* data, cudaDataType type, cublasOperation_t operation,
                 std::int64_t rows, std::int64_t columns, std::int64_t leading, std::int64_t batch,
                 std::int64_t batch_stride) {
  Operand operand{role, type, {1, batch, columns, rows}, {0, batch_stride, leading, 1}, data};
  if (operation != CUBLAS_OP_N) std::swap(operand.strides[2], operand.strides[3]);
  return operand;
}

bool is_valid(cublasOperation_t operation, std::int64_t rows, std::int64_t columns, std::int64_t leading) {
  return (operation == CUBLAS_OP_N || operation == CUBLAS_OP_T || operation == CUBLAS_OP_C) && rows >= 0 &&
         columns >= 0 && leading >= std::max<std::int64_t>(1, operation == CUBLAS_OP_N ? rows : columns);
}

Values Gemm::multiply(const Values& a, const Values& b, std::int64_t first, std::int64_t end) const {
  return with_accumulator(scale_type(compute), [&]<class T>(T) {
    const std::vector<T> left = converted<T>(a);
    std::vector<T> c(batch * n * m);
    for (std::int64_t column = 0; column < batch * n; ++column) {
      for (std::int64_t inner = first; inner < end; ++inner) {
        const T* const from = &left[(column / n * k + inner) * m];
        const auto factor = static_cast<T>(b[column * k + inner]);
        T* const to = &c[column * m];
        for (std::int64_t row = 0; row < m; ++row) to[row] += from[row] * factor;
      }
    }
    return converted<double>(c);
  });
}

}  // namespace tare::simulator
