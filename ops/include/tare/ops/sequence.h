// Padded batches. A tensor of [batch, time, ...] can carry the length of each sequence, which
// Tensor::lengths() reads. Layers, losses and metrics then leave the padding out.
//
//   Tensor ids = pad_sequences({{4, 8, 15}, {16}});   // [[4, 8, 15], [16, 0, 0]] with the lengths [3, 1]
// The lengths belong to an axis, and follow it through every function that keeps it. Functions that work
// along it, such as sum() over time, leave the padding out or refuse. See docs/guide/sequences.md.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// A copy of `x` with zeros after each of the `lengths`, and those attached. They are integers of [batch],
/// from 0 to the extent of time, and are best kept on the host. With undefined lengths, a view of `x` that
/// has none.
TARE_API Tensor with_lengths(const Tensor& x, const Tensor& lengths);

/// One padded batch from sequences of [time, ...], as long as the longest.
TARE_API Tensor pad_sequences(const Tensors& sequences);
/// The same for token numbers, as int64 on the host.
TARE_API Tensor pad_sequences(const std::vector<std::vector<std::int64_t>>& sequences);

/// Bool [batch, time] on the device of `x`: true within each sequence, or everywhere if `x` has no lengths.
TARE_API Tensor sequence_mask(const Tensor& x);

}  // namespace tare
