// The functions behind the normalisation layers. Channels are the last axis. The weight and the bias are
// [channels], in the compute type of `x`.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

struct BatchNormalized {
  Tensor y;
  Tensor mean, variance;  ///< [channels]. The variance is the biased one.
  Tensor count;           ///< A scalar: the number of values in each channel.
};

/// Normalises with the statistics of all positions that are not padding. The statistics cover all replicas if
/// `synchronized`, and otherwise only this replica. The statistics in the result always cover all replicas.
BatchNormalized batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon,
                           bool synchronized = true);

/// Normalises [batch, ..., channels]. Each sample has its own statistics for each group of neighbouring
/// channels, over all its positions that are not padding.
Tensor group_norm(const Tensor& x, std::int64_t groups, const Tensor& weight, const Tensor& bias,
                  double epsilon);

/// Normalises over the last axis. Without a bias it computes RMSNorm, which does not subtract the mean.
Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon);

}  // namespace tare
