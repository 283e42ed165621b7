#pragma once

#include "conv/op.h"
#include "libraries/cudnn_plan.h"

namespace tare::cuda {

/// With uneven padding, cuDNN offers only its naive engine for an input gradient. For such an op, this
/// returns an evenly padded op whose larger images include the extra padding, so that the wanted gradient is
/// a crop of its result. Returns nullopt for other ops.
std::optional<Convolution> evenly_padded(const Convolution& op);

/// Returns the request, limited to the op's workspace bound. The plan's tensors are x, w and y.
PlanRequest convolution_request(const Convolution& op, const Signature& signature);

}  // namespace tare::cuda
