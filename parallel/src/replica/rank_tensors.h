#pragma once

#include <tare/core/tensor.h>

#include "replica/ranks.h"

namespace tare {

/// Every rank's `x`, of any shape and with its lengths, on the host and outside the cap.
Tensors gather_tensors(Ranks& ranks, std::string_view purpose, const Tensor& x);

/// Gives the contiguous `x`, on any device, the chief's values.
void take_chiefs(Ranks& ranks, std::string_view purpose, const Tensor& x);

}  // namespace tare
