// One matrix product on the CPU.
#pragma once

#include <tare/core/runtime.h>

#include "matmul/op.h"

namespace tare {

/// Rows `row` to `row + rows` of a product, in columns `column` to `column + columns`.
struct ProductBlock {
  std::int64_t row, rows, column, columns;
};

/// Is told of each block of a product as it becomes final, on the thread that has it in its cache.
class ProductEpilogue {
 public:
  virtual void finish(const ProductBlock& block) const = 0;

 protected:
  ~ProductEpilogue() = default;
};

struct GemmOperands {
  DType dtype;
  const void *a, *b;
  void* c;
  const ProductEpilogue* epilogue = nullptr;
  int threads = thread_count();
  /// For a 16-bit type with more than `terms_in_one_block`: [m, n], where the sums are kept between blocks.
  float* sums = nullptr;
  DType b_dtype = dtype;  ///< Beside float32, it may be any type that a WideningMatMul takes.
};

inline constexpr std::int64_t terms_in_one_block = 256;

/// `problem.batch` is ignored, and a 16-bit product cannot accumulate. It takes under 1 MiB of each thread's
/// stack, and no other memory.
void gemm(const Gemm& problem, const GemmOperands& operands);

}  // namespace tare
