// Padded batches. A tensor of shape [batch, time, ...] can carry the length of each sequence, which
// Tensor::lengths() returns. Layers, losses and metrics then ignore the padding, which always comes last.
//
//   Tensor ids = pad_sequences({{4, 8, 15}, {16}});   // [[4, 8, 15], [16, 0, 0]] with the lengths [3, 1]
//
// The lengths belong to the time axis. They follow that axis through data sets, devices, views, transposes,
// reshapes and every other function that keeps it. Tensor::lengths() shows them only while the tensor is laid
// out as [batch, time, ...]. One compiled program serves all lengths. A function that works along the time
// axis behaves in one of these ways:
//
// - Reductions, softmax(), cumsum(), sort(), topk(), matmul(), attention and CTC ignore the padding.
// - slice(), split(), flip(), roll(), pad() and repeat() give each sequence the result it would get alone.
// - 1-D convolutions, 1-D pooling and stft() also treat each sequence alone, and compute its new length.
// - select() and take() return time steps without lengths, so a loop over time needs sequence_mask().
// - concat() works if only its last part is padded.
// - Any other function, such as conv2d(), interpolate() or an op of your own, throws a ValueError.
//
// To treat the padding as ordinary data, drop the lengths with `with_lengths(x, {})`.
//
// `x[i]` returns one sequence with its padding and without lengths. An in-place operation such as `h += x`
// leaves the lengths of `h` unchanged.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns a copy of `x` that carries `lengths`, with its padding set to 0. `lengths` holds one integer for
/// each sequence, from 0 to the extent of the time axis, and is best kept on the host.
///
/// If `lengths` is undefined, as in `with_lengths(x, {})`, the result is a view of `x` without lengths.
TARE_API Tensor with_lengths(const Tensor& x, const Tensor& lengths);

/// Stacks sequences of shape [time, ...] into one padded batch, padding each with zeros to the length of the
/// longest.
TARE_API Tensor pad_sequences(const Tensors& sequences);
/// Stacks lists of token ids into one padded batch, as an int64 tensor on the host.
TARE_API Tensor pad_sequences(const std::vector<std::vector<std::int64_t>>& sequences);

/// Returns a bool tensor of shape [batch, time], on the device of `x`, that is true at the real time steps
/// and false in the padding. If `x` has no lengths, the mask is true everywhere.
TARE_API Tensor sequence_mask(const Tensor& x);

}  // namespace tare
