// One matrix product on the CPU.
#pragma once

#include <tare/core/runtime.h>

#include "matmul/op.h"

namespace tare {

/// Rows `row` to `row + rows` of a product, in columns `column` to `column + columns`.
struct ProductBlock {
  std::int64_t row, rows, column, columns;
};

/// Receives each block of a product as soon as it is final, on the thread that has the block in its cache.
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
  /// An [m, n] buffer for the partial sums between blocks. A 16-bit product needs it if k exceeds
  /// `terms_in_one_block`.
  float* sums = nullptr;
  DType b_dtype = dtype;  ///< If `dtype` is float32, b may have any type that WideningMatMul supports.
};

inline constexpr std::int64_t terms_in_one_block = 256;

/// Computes one product, ignoring `problem.batch`. A 16-bit product cannot accumulate into c. The function
/// uses under 1 MiB of each thread's stack, and no other memory.
void gemm(const Gemm& problem, const GemmOperands& operands);

}  // namespace tare
