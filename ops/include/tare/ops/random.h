// Random tensors, from the counter-based generator Philox. After set_seed(), the same calls draw the same
// numbers on every device and with any number of threads.
//
//   Tensor noise = 0.1 * random_normal({64, 100});
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// In [0, 1).
TARE_API Tensor random_uniform(const Shape& shape, const TensorOptions& options = {});
/// With mean 0 and deviation 1.
TARE_API Tensor random_normal(const Shape& shape, const TensorOptions& options = {});
/// The same distribution, cut off at -2 and 2. That leaves it a deviation of 0.88.
TARE_API Tensor random_truncated_normal(const Shape& shape, const TensorOptions& options = {});

/// int64, from `low` up to but not including `high`.
TARE_API Tensor random_integers(const Shape& shape, std::int64_t low, std::int64_t high,
                                std::optional<Device> device = {});

/// For each row along the last axis, an int64 class with the probabilities softmax(logits). A class whose
/// logit is -infinity is never drawn, unless the row has no other.
TARE_API Tensor random_categorical(const Tensor& logits);

/// Zeroes each element with probability `rate`, and divides the others by 1 - rate. No mask is stored.
TARE_API Tensor dropout(const Tensor& x, double rate);

}  // namespace tare
