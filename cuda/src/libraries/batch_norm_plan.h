#pragma once

#include "libraries/cudnn_plan.h"
#include "normalize/op.h"

namespace tare::cuda {

/// Its tensors are the op's inputs and outputs. The forward pass adds epsilon, the momentum, the running mean
/// and variance that it reads, and those that it writes.
PlanRequest batch_norm_request(const LibraryBatchNorm& op, const Signature& signature);

}  // namespace tare::cuda
