// Views: tensors that show the same memory in another shape or order. Nothing is copied unless a function
// says so, and writing to a view changes the original tensor.
//
//   Tensor even_columns = slice(x, -1, {.step = 2});
//   select(x, 0, 3).fill(0);   // the same as x[3].fill(0)
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns `x` with a new shape. One extent may be -1, and is then inferred. As in NumPy, the result is a
/// copy if no strides can express the new shape.
TARE_API Tensor reshape(const Tensor& x, const Shape& shape);
/// Merges `first_axis` and all later axes into one. Like reshape(), it may copy.
TARE_API Tensor flatten(const Tensor& x, int first_axis = 0);
/// Inserts an axis of extent 1 at position `axis`.
TARE_API Tensor expand_dims(const Tensor& x, int axis);
/// Removes `axis`, which must have an extent of 1.
TARE_API Tensor squeeze(const Tensor& x, int axis);

/// Reverses the order of the axes.
TARE_API Tensor transpose(const Tensor& x);
/// Permutes the axes, so that axis i of the result is axis `axes[i]` of `x`.
TARE_API Tensor transpose(const Tensor& x, const std::vector<int>& axes);
/// Swaps the axes `a` and `b`.
TARE_API Tensor swapaxes(const Tensor& x, int a, int b);

/// Broadcasts `x` to `shape`. The result is read-only.
TARE_API Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// A range like Python's `start:stop:step`. Negative bounds count from the end, and bounds that are out of
/// range are clipped.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

/// Returns the entries in `range` along `axis`.
///
/// Along the time axis of a padded batch, each sequence is sliced as it would be alone, and negative bounds
/// count from its own end. With a negative start or step, the result is then a read-only copy, not a view,
/// and giving one negative and one non-negative bound throws a ValueError.
TARE_API Tensor slice(const Tensor& x, int axis, const Slice& range);
/// Returns the entry at `position` along `axis`, and removes that axis.
///
/// Along the time axis of a padded batch, the result has no lengths. A negative position counts from each
/// sequence's own end, so `select(x, 1, -1)` is the last real step of each. That result is a read-only copy.
TARE_API Tensor select(const Tensor& x, int axis, std::int64_t position);

/// Reverses the order of the entries along `axis`. Unlike in NumPy, the axis is required. Along the time axis
/// of a padded batch, each sequence is reversed within its own length, and the result is a read-only copy.
TARE_API Tensor flip(const Tensor& x, int axis);

/// Splits `x` along `axis` into `parts` parts of equal size. `parts` must divide the extent of the axis.
TARE_API Tensors split(const Tensor& x, std::int64_t parts, int axis = 0);
/// Splits `x` along `axis`, cutting before each of the `positions`. Positions are interpreted like the bounds
/// of a Slice, and unlike in NumPy they must not decrease. Along the time axis of a padded batch, each part
/// behaves like the result of slice().
TARE_API Tensors split(const Tensor& x, const std::vector<std::int64_t>& positions, int axis = 0);
/// Splits `x` at positions given in braces, so that `split(x, {2})` cuts at position 2 instead of making two
/// equal parts.
inline Tensors split(const Tensor& x, std::initializer_list<std::int64_t> positions, int axis = 0) {
  return split(x, std::vector(positions), axis);
}

}  // namespace tare
