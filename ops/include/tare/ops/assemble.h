// Functions that build a new tensor by joining, padding, repeating or masking existing tensors.
//
//   concat({a, b}, -1);   stack(steps, 1);   pad(images, {{0, 0}, {2, 2}, {2, 2}, {0, 0}});
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Joins tensors along an existing axis. Their types, their devices and all their other extents must be
/// equal.
///
/// When sequences are joined along time, only the last part may be a padded batch, because padding must stay
/// at the end. A padded part elsewhere throws a ValueError.
TARE_API Tensor concat(const Tensors& parts, int axis = 0);
/// Joins tensors that have the same shape along a new axis.
TARE_API Tensor stack(const Tensors& parts, int axis = 0);

/// The number of elements to add before the start and after the end of one axis.
struct Margin {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// Returns `x` surrounded with `value`. `margins` has one entry for each axis, and no margin may be negative.
/// In a padded batch, the margin after each sequence starts at that sequence's own end, and the lengths grow
/// by the margins.
TARE_API Tensor pad(const Tensor& x, const std::vector<Margin>& margins, Scalar value = 0);

/// Repeats the whole tensor `counts[i]` times along axis i, so `a b` becomes `a b a b`. If the shape and
/// `counts` differ in length, their last axes are aligned.
TARE_API Tensor tile(const Tensor& x, const Shape& counts);
/// Repeats each entry along `axis` `count` times, so `a b` becomes `a a b b`. Unlike in NumPy, the axis is
/// required. Repeating along the time axis of a padded batch multiplies its lengths by `count`.
TARE_API Tensor repeat(const Tensor& x, std::int64_t count, int axis);

/// Shifts the entries along `axis` by `shift` positions. Entries that pass one end wrap around to the other.
/// Each sequence of a padded batch wraps around within its own length.
TARE_API Tensor roll(const Tensor& x, std::int64_t shift, int axis);

/// Returns the lower triangle of the last two axes, with zeros above the given diagonal. Diagonal 0 is the
/// main diagonal, and 1 is the next one above it. Unlike in NumPy, `x` must have at least two axes.
TARE_API Tensor tril(const Tensor& x, std::int64_t diagonal = 0);
/// Returns the upper triangle of the last two axes, with zeros below the given diagonal. Diagonal 0 is the
/// main diagonal, and 1 is the next one above it. Unlike in NumPy, `x` must have at least two axes.
TARE_API Tensor triu(const Tensor& x, std::int64_t diagonal = 0);

}  // namespace tare
