#pragma once

#include "conv/op.h"
#include "libraries/cudnn_plan.h"

namespace tare::cuda {

/// With uneven padding, cuDNN offers only its naive engine for an input gradient. Such an op is given back
/// with the odd padding counted as part of larger images, from which the wanted gradient can be cut.
std::optional<Convolution> evenly_padded(const Convolution& op);

/// Within a workspace of the op's bound. Its tensors are x, w and y.
PlanRequest convolution_request(const Convolution& op, const Signature& signature);

}  // namespace tare::cuda
