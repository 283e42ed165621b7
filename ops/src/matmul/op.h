#pragma once

#include <tare/core/op.h>

namespace tare {

/// Matrices as BLAS describes them, in row-major terms.
struct MatrixLayout {
  bool transposed = false;   ///< Columns, not rows, are contiguous.
  std::int64_t leading = 0;  ///< From one of those to the next.
  std::int64_t batch_stride = 0;

  /// Absent if BLAS cannot follow the strides of the last two axes.
  static std::optional<MatrixLayout> of(const TensorSpec& spec);
};

/// c[m, n] = a[m, k] b[k, n], `batch` times, with c contiguous.
struct Gemm {
  std::int64_t batch = 1, m = 0, n = 0, k = 0;
  MatrixLayout a = {}, b = {};

  static Gemm of(const Signature& signature);
};

/// Two matrices, or two batches of as many, each with a MatrixLayout and k above 0.
struct MatMul : Op {
  std::string_view name() const override { return "matmul"; }
  Traits traits() const override { return {.strided = true}; }
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
};

}  // namespace tare
