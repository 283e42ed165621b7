// Matrix products and Einstein summation.
//
//   matmul(queries, swapaxes(keys, -1, -2));   // [B, T, D] x [B, D, S] -> [B, T, S]
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns the matrix product of two floating-point tensors, by NumPy's rules. Axes before the last two are
/// batch axes, and broadcast. A vector acts as a row if it is `a`, and as a column if it is `b`. A transposed
/// view is not copied. If the axis that is summed over is the time axis of a padded batch, the padding is
/// left out of the sum.
TARE_API Tensor matmul(const Tensor& a, const Tensor& b);

/// Computes a sum of products written in Einstein notation, as in NumPy and PyTorch. An example is
/// `einsum("bqd,bkd->bqk", {queries, keys})`.
///
/// In the equation, `...` stands for all other axes, and an extent of 1 broadcasts. If there is no `->`, the
/// result has the letters that occur only once, in alphabetical order.
TARE_API Tensor einsum(std::string_view equation, const Tensors& operands);

}  // namespace tare
