// Results whose size depends on values. <tare/ops/select.h> says how they behave.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

struct TruePositions {
  /// int64 [rows, capacity]. The unused entries of a row repeat its first position, or are 0 if it has none.
  Tensor positions;
  Tensor counts;  ///< int64 [rows], at most the capacity.
};

/// Returns the positions of the true elements in each row of a bool mask of [rows, extent]. The results have
/// no axis labels.
TruePositions true_positions(const Tensor& mask, std::int64_t capacity);

/// Returns the entries along the first axis of `x` where the bool vector `mask` is true, up to `most` of
/// them. It ignores the axis labels of both. If the result needs a fixed capacity, it gets `spare` rows more
/// than `x`. Combining it with a tensor that was not selected then fails on the shapes, as it does in eager
/// code.
Tensor selected(const Tensor& x, const Tensor& mask, std::int64_t most, std::int64_t spare = 1);

/// Returns a plain bool vector that marks the rows of `x` that are in use. The result is undefined if `x`
/// carries no count of rows.
Tensor used_rows(const Tensor& x);

/// Returns `x` without its unused rows, if it carries a count and shapes may depend on values here. Otherwise
/// returns `x`.
Tensor at_true_size(const Tensor& x);

}  // namespace tare
