#pragma once

#include "libraries/cudnn_plan.h"
#include "normalize/op.h"

namespace tare::cuda {

/// Returns the request for one pass. The plan's tensors are the op's inputs and outputs. In the forward pass
/// they are followed by epsilon, the momentum, the old running mean and variance, and the new running mean
/// and variance.
PlanRequest batch_norm_request(const LibraryBatchNorm& op, const Signature& signature);

}  // namespace tare::cuda
