// What ops and layers need to leave padding out. See Note [Axis labels].
#pragma once

#include <tare/ops/sequence.h>

#include "autograd/subview.h"
#include "tensor/axes.h"

namespace tare {

/// `x` with extents of 1 after its own, so that it broadcasts along the leading axes of a tensor of `rank`.
Tensor leading(const Tensor& x, int rank);

/// `values`, one for each index of `place`, so that they broadcast against a tensor of `shape`.
Tensor along(const Tensor& values, const AxisPlace& place, const Shape& shape);

/// Bool that broadcasts against `x`: false in its padding. It is undefined if there is none.
Tensor real_positions(const Tensor& x);

/// For an op that works along some axes of a tensor.
struct Masked {
  Tensor values;  ///< The tensor, with a neutral value in the padding that the op would read, and no label
                  ///< for that.
  Tensor real;    ///< As real_positions(), for that padding alone.
};
Masked masked_along(const Tensor& x, std::span<const int> axes, std::optional<Scalar> neutral);
inline Masked masked_along(const Tensor& x, int axis, std::optional<Scalar> neutral) {
  return masked_along(x, {&axis, 1}, neutral);
}

/// The neutral values of max and of min.
Scalar lowest_of(DType dtype);
Scalar highest_of(DType dtype);

/// The label for padding along `axis`, if there is one. `op` is refused if a reshape has merged that with
/// others.
std::optional<PaddedAxis> padding_along(std::string_view op, const Tensor& x, int axis);

/// A view of `x`, through which gradients flow.
Tensor relabelled(const Tensor& x, AxisLabels labels);
/// Returns `y`, a new handle, in which `axis` is now padded to these lengths, for the sequences of `like`.
Tensor with_padding(Tensor y, int axis, const PaddedAxis& like, const Tensor& lengths);

/// `x` with `value` in its padding; `x` itself if it has none.
Tensor fill_padding(const Tensor& x, Scalar value = 0);

/// with_lengths() for int64 lengths that are known to be in range.
Tensor padded_to(const Tensor& x, const Tensor& lengths);

/// For ops that would let padding into their results.
void require_unpadded(std::string_view op, const Tensor& x);

/// For those that can leave out the padding of [batch, time, ...], and no other.
void require_batch_first(std::string_view op, const Tensor& x);

/// The lengths of `x`, or the extent of its time for each sequence if it has none.
Tensor lengths_or_full(const Tensor& x);

}  // namespace tare
