// Random tensors and dropout, using the counter-based generator Philox. After set_seed(), the same calls draw
// the same numbers on every device and with any number of threads.
//
//   Tensor noise = 0.1 * random_normal({64, 100});
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns numbers drawn uniformly from 0 up to but not including 1.
TARE_API Tensor random_uniform(const Shape& shape, const TensorOptions& options = {});
/// Returns numbers drawn from the normal distribution with mean 0 and standard deviation 1.
TARE_API Tensor random_normal(const Shape& shape, const TensorOptions& options = {});
/// Returns numbers drawn from the standard normal distribution, truncated at -2 and 2. The truncation reduces
/// the standard deviation to 0.88.
TARE_API Tensor random_truncated_normal(const Shape& shape, const TensorOptions& options = {});

/// Returns int64 numbers drawn uniformly from `low` up to but not including `high`. The range may hold at
/// most 2^53 numbers.
TARE_API Tensor random_integers(const Shape& shape, std::int64_t low, std::int64_t high,
                                std::optional<Device> device = {});

/// Draws one int64 class for each row along the last axis, with the probabilities `softmax(logits)`. A class
/// whose logit is minus infinity is never drawn, unless that is true of every class in the row.
TARE_API Tensor random_categorical(const Tensor& logits);

/// Sets each element to 0 with probability `rate`, and divides the other elements by `1 - rate`. The rate
/// must be at least 0 and below 1. No mask is stored, because the backward pass draws it again.
TARE_API Tensor dropout(const Tensor& x, double rate);

}  // namespace tare
