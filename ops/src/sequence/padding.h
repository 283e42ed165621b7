// Helpers with which ops and layers ignore padding. See Note [Axis labels].
#pragma once

#include <tare/ops/sequence.h>

#include "autograd/subview.h"
#include "tensor/axes.h"

namespace tare {

/// Appends axes of extent 1 to `x`, so that it lines up with the leading axes of a tensor of this `rank`.
Tensor leading(const Tensor& x, int rank);

/// Arranges `values`, one for each index of `place`, so that they broadcast against a tensor of `shape`.
Tensor along(const Tensor& values, const AxisPlace& place, const Shape& shape);

/// Returns a bool mask that broadcasts against `x` and is false in its padding. The result is undefined if
/// `x` has no padding.
Tensor real_positions(const Tensor& x);

/// A tensor prepared for an op that works along some of its axes.
struct Masked {
  /// The tensor, with a neutral value in the padding that the op would read, and without that padding's
  /// label.
  Tensor values;
  Tensor real;  ///< Like real_positions(), but only for the padding that the op would read.
};
/// Prepares `x` for an op along `axes`. Without a `neutral` value, the padding keeps its values and only its
/// label is dropped.
Masked masked_along(const Tensor& x, std::span<const int> axes, std::optional<Scalar> neutral);
inline Masked masked_along(const Tensor& x, int axis, std::optional<Scalar> neutral) {
  return masked_along(x, {&axis, 1}, neutral);
}

/// These return the neutral values for max and for min.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

/// Returns the label of the padding along `axis`, if there is any. Throws an error that names `op` if a
/// reshape has merged the padded axis with others.
std::optional<PaddedAxis> padding_along(std::string_view op, const Tensor& x, int axis);

/// Returns a view of `x` with other labels. Gradients flow through it.
Tensor relabelled(const Tensor& x, AxisLabels labels);
/// Labels `axis` of `y` as padded to `lengths`, with the batch axis of `like`, and returns `y`. `y` must be a
/// new handle.
Tensor with_padding(Tensor y, int axis, const PaddedAxis& like, const Tensor& lengths);

/// Returns a copy of `x` with `value` in its padding, or `x` itself if it has no padding.
Tensor fill_padding(const Tensor& x, Scalar value = 0);

/// Like with_lengths(), but skips the checks. The lengths must be int64 and in range.
Tensor padded_to(const Tensor& x, const Tensor& lengths);

/// Throws if `x` has any padding. Ops call it when padding would affect their results.
void require_unpadded(std::string_view op, const Tensor& x);

/// Throws if `x` has any padding other than that of a [batch, time, ...] layout.
void require_batch_first(std::string_view op, const Tensor& x);

/// Returns the lengths of `x`. If it has none, every sequence gets the full extent of the time axis.
Tensor lengths_or_full(const Tensor& x);

}  // namespace tare
