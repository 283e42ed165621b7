// Which values of a loss or metric count, and their sum.
#pragma once

#include <tare/nn/losses.h>

namespace tare::nn {

/// Bool along the leading axes of `target`, false in the padding of either tensor. Undefined if there is
/// none.
Tensor padding_mask(const Tensor& prediction, const Tensor& target);

/// `mask`, which is along the target, if the values of a loss are too. A padded axis counts only where it has
/// come through to them: a loss for each anchor is not masked by the lengths of the boxes that it compared.
Tensor mask_for(const Tensor& values, const Tensor& mask, const Tensor& prediction, const Tensor& target);

/// Where both hold, along the leading axes. Either may be undefined.
Tensor intersection(const Tensor& a, const Tensor& b);

/// `x` with 0 where `mask`, along its leading axes, is false; `x` itself if it lacks those axes.
Tensor zeroed(const Tensor& x, const Tensor& mask);

/// Their product, but 0 where a weight is 0, even if the value is NaN or infinite.
Tensor weighted(const Tensor& values, const Tensor& weights);

/// The two halves of a mean, on this replica.
struct Counted {
  /// Of `values` where `mask` holds, times `weights`. Those run along the leading axes, and may be undefined.
  /// A scalar stands for each of `samples` values. `name` is for errors.
  Counted(const std::string& name, Tensor values, const Tensor& mask, const Tensor& weights,
          std::int64_t samples);

  /// This replica's part of the mean over the whole batch.
  Tensor share() const;
  /// float64 [2]: the sum, and the count.
  Tensor sums() const;

  Tensor total;
  Tensor count;  ///< int64. Undefined if every value counts.
  std::int64_t elements;
};

/// The result of such sums: 0 if nothing counts.
inline double ratio(double part, double whole) { return whole == 0 ? 0 : part / whole; }

/// What Loss::mean() divides.
Counted counted_loss(const Loss& loss, const Tensor& prediction, const Tensor& target, const Tensor& weights);

}  // namespace tare::nn
