// Note [Lengths]
// A padded batch is [batch, time, ...] with the length of each sequence attached to its handle. An op that
// keeps every position where it is passes the lengths on to its result; any other op drops them, or works
// out new ones. So they reach the layers that must know of padding through whatever code lies between.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns `y`, a new tensor, which now has these lengths. They may be undefined.
Tensor attach_lengths(Tensor y, const Tensor& lengths);

/// Gives `y` the lengths of `x`, if it has none and its first two extents are those of `x`.
Tensor inherit_lengths(Tensor y, const Tensor& x);

}  // namespace tare
