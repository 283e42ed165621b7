// Random tensors, from the counter-based generator Philox. After set_seed(), the same calls draw the same
// numbers on every device and with any number of threads.
//
//   Tensor noise = 0.1 * random_normal({64, 100});
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// In [0, 1).
Tensor random_uniform(const Shape& shape, const TensorOptions& options = {});
/// With mean 0 and deviation 1.
Tensor random_normal(const Shape& shape, const TensorOptions& options = {});

/// Zeroes each element with probability `rate`, and divides the others by 1 - rate. No mask is stored.
Tensor dropout(const Tensor& x, double rate);

}  // namespace tare
