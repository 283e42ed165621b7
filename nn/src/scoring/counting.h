// Decides which values of a loss or metric count, given padding, ignored targets and weights, and sums them.
#pragma once

#include <tare/nn/losses.h>

namespace tare::nn {

/// Returns a bool mask along the leading axes of `target` that is false in the padding of either tensor. It
/// is undefined if there is no padding.
Tensor padding_mask(const Tensor& prediction, const Tensor& target);

/// Returns `mask`, which runs along the target, if it also applies to a loss's `values`, and otherwise an
/// undefined tensor. A padded axis masks the values only if they still have that axis. For example, a loss
/// for each anchor is not masked by the lengths of the boxes that it was compared with.
Tensor mask_for(const Tensor& values, const Tensor& mask, const Tensor& prediction, const Tensor& target);

/// Returns the logical and of two masks, aligned at their leading axes. Either may be undefined.
Tensor intersection(const Tensor& a, const Tensor& b);

/// Returns `x` with zeros where `mask` is false. If the mask does not match the leading axes of `x`, returns
/// `x` unchanged.
Tensor zeroed(const Tensor& x, const Tensor& mask);

/// Returns `values * weights`, but 0 wherever a weight is 0, even if the value is NaN or infinite.
Tensor weighted(const Tensor& values, const Tensor& weights);

/// The sum and the count that make up a mean, on this replica.
struct Counted {
  /// Sums `values` times `weights` where `mask` is true. The mask and the weights run along the leading axes,
  /// and may be undefined. A scalar value is repeated `samples` times. `name` is for error messages.
  Counted(const std::string& name, Tensor values, const Tensor& mask, const Tensor& weights,
          std::int64_t samples);

  /// Returns this replica's contribution to the mean over the whole batch.
  Tensor share() const;
  /// Returns the sum and the count, as float64 [2].
  Tensor sums() const;

  Tensor total;
  Tensor count;  ///< int64. Undefined if every value counts.
  std::int64_t elements;
};

/// Returns `part / whole`, or 0 if nothing was counted.
inline double ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }

/// Returns the sum and the count behind Loss::mean().
Counted counted_loss(const Loss& loss, const Tensor& prediction, const Tensor& target, const Tensor& weights);

}  // namespace tare::nn
