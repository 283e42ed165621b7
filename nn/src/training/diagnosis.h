#pragma once

#include "training/step.h"

namespace tare::nn {

/// Runs the forward pass of the step that failed again, eagerly and on the default device, and says where its
/// first NaN or infinity arose. The step changed nothing, so even dropout is the same.
NonFiniteError diagnose(StepBody& body, const data::Batch& batch, std::int64_t step, int replicas);

}  // namespace tare::nn
