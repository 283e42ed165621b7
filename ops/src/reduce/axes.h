// Helpers that the reductions share.
#pragma once

#include <tare/ops/reduce.h>

#include <string_view>

namespace tare {

/// The axes that a reduction of `shape` removes.
struct ReducedAxes {
  /// Throws an error that names `op` if an axis is out of range or given twice.
  ReducedAxes(std::string_view op, const Shape& shape, const Axes& axes);

  Shape result(bool keepdims) const;

  std::vector<int> list;   ///< The axes, non-negative and in ascending order.
  Shape kept;              ///< The shape, with an extent of 1 for each reduced axis.
  std::int64_t count = 1;  ///< How many elements go into each result.
};

/// Returns how many real elements of a tensor of `shape` go into each result. The mask `real` is false in the
/// padding.
Tensor count_of_real(const Tensor& real, const Shape& shape, const ReducedAxes& axes,
                     const ReduceOptions& options);

/// Returns the 2-norm of a floating-point tensor, with the reduced axes kept and no gradient. The squares are
/// never stored, so it takes one pass, and float32 overflows only if the result does.
Tensor euclidean_norm(const Tensor& x, const ReducedAxes& axes);

}  // namespace tare
