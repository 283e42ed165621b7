// What ops and layers need to leave padding out. See Note [Lengths].
#pragma once

#include <tare/ops/sequence.h>

#include "tensor/lengths.h"
#include "tensor/subview.h"

namespace tare {

/// `x` with extents of 1 after its own, so that it broadcasts along the leading axes of a tensor of `rank`.
Tensor leading(const Tensor& x, int rank);

/// `x` with `value` in its padding; `x` itself if it has no lengths.
Tensor fill_padding(const Tensor& x, Scalar value = 0);

/// with_lengths() for int64 lengths that are known to be in range.
Tensor padded_to(const Tensor& x, const Tensor& lengths);

/// subview(), which also works out the lengths of a stretch of time.
Tensor part_of(std::string_view op, const Tensor& x, const Range& range);

/// For ops that would let padding into their results.
void require_unpadded(std::string_view op, const Tensor& x);

/// The lengths of `x`, or the extent of its time for each sequence if it has none.
Tensor lengths_or_full(const Tensor& x);

}  // namespace tare
