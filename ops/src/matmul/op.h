// The matrix product ops, for all devices.
#pragma once

#include "dispatch/divisible.h"

namespace tare {

/// Matrices as BLAS describes them, in row-major terms.
struct MatrixLayout {
  bool transposed = false;   ///< If true, the columns are contiguous instead of the rows.
  std::int64_t leading = 0;  ///< The stride between those contiguous rows or columns.
  std::int64_t batch_stride = 0;

  /// Returns nothing if BLAS cannot handle the strides of the last two axes.
  static std::optional<MatrixLayout> of(const TensorSpec& spec);
};

enum class Accumulate : bool { no, yes };

/// c[m, n] = a[m, k] b[k, n], `batch` times, with c row-major.
struct TARE_BACK_END_API Gemm {
  std::int64_t batch = 1, m = 0, n = 0, k = 0;
  MatrixLayout a = {}, b = {};
  std::int64_t c_leading = n;
  Accumulate accumulate = Accumulate::no;

  static Gemm of(const Signature& signature);
};

/// Multiplies two matrices, or two batches of equally many matrices. Each operand must have a MatrixLayout,
/// and k must be above 0. A kernel or a compiler pass may give the output as a third input, and the product
/// is then added to it.
struct TARE_BACK_END_API MatMul : Op, Divisible {
  explicit MatMul(bool allows_tf32 = false) : allows_tf32(allows_tf32) {}

  std::string_view name() const override { return "matmul"; }
  void attributes(Attributes& list) const override { list.add("tf32", allows_tf32); }
  Traits traits() const override {
    return {.strided = true, .fixed_gradient = true, .twice_differentiable = true};
  }
  AxisMap axes(const Signature& signature, int input) const override {
    const int rank = signature.inputs[0].shape.rank();
    return input > 1 ? AxisMap().set(0, rank - 1)
                     : AxisMap::kept(rank).set(rank - 1 - input, AxisMap::reduced);
  }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override;
  Specs infer(const Specs& inputs) const override;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
  double flops(const Signature& signature) const override {
    return 2 * static_cast<double>(signature.outputs[0].shape.elements() * signature.inputs[0].shape[-1]);
  }

  bool allows_tf32;
};

/// Multiplies a float32 matrix `a` by a narrower matrix `b` that needs no gradient. `b` has a 16-bit type, or
/// is uint8 and stands for its value minus 128. The result is the same as for float32 operands.
struct TARE_BACK_END_API WideningMatMul : MatMul {
  using MatMul::MatMul;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
  std::size_t workspace_bound(const Signature& signature) const override;

  /// Returns how many rows of this length a GPU widens at a time. They make 16 MiB, which fits in its L2
  /// cache.
  static std::int64_t tile_rows(std::int64_t length) { return std::max<std::int64_t>((4 << 20) / length, 1); }
};

/// (a, b, bias) -> a b + bias, for two matrices and a contiguous bias of [n]. Only a GPU has a kernel for it,
/// and not in float64.
struct TARE_BACK_END_API Affine : MatMul {
  using MatMul::MatMul;
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;
};

}  // namespace tare
