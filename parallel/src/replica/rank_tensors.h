// Exchanges tensors between the ranks of a job, through host memory.
#pragma once

#include <tare/core/tensor.h>

#include "replica/ranks.h"

namespace tare {

/// Returns every rank's `x` with its lengths, in host memory that no cap counts. The shapes may differ
/// between ranks.
Tensors gather_tensors(Ranks& ranks, std::string_view purpose, const Tensor& x);

/// Overwrites `x` with its values on the chief (rank 0). `x` must be contiguous, and may be on any device.
void take_chiefs(Ranks& ranks, std::string_view purpose, const Tensor& x);

}  // namespace tare
