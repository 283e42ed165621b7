#pragma once

#include <tare/ops/reduce.h>

#include <string_view>

namespace tare {

/// The axes that a reduction of `shape` removes.
struct ReducedAxes {
  /// Throws, in the name of `op`, if one is out of range or given twice.
  ReducedAxes(std::string_view op, const Shape& shape, const Axes& axes);

  Shape result(bool keepdims) const;

  std::vector<int> list;   ///< Counted from the front, in order.
  Shape kept;              ///< The shape with an extent of 1 for each.
  std::int64_t count = 1;  ///< How many elements go into each result.
};

/// How many elements of a tensor of `shape` go into each result, given the mask of those that are no padding.
Tensor count_of_real(const Tensor& real, const Shape& shape, const ReducedAxes& axes,
                     const ReduceOptions& options);

/// Of a floating-point tensor, with the axes kept and no gradient. It stores no squares, so it takes one
/// pass, and float32 overflows only if the result does.
Tensor euclidean_norm(const Tensor& x, const ReducedAxes& axes);

}  // namespace tare
