#pragma once

#include "step/step.h"

namespace tare::nn {

/// Runs the forward pass of the step that failed again, eagerly and on the default device, and says where its
/// first NaN or infinity arose. The step changed nothing, so even dropout is the same.
NonFiniteError diagnose(StepBody& body, const data::Batch& batch, std::int64_t step, int replicas);

/// It runs the forward pass again, on one device.
bool has_finite_loss(StepBody& body, const data::Batch& batch);
/// For a step whose loss was finite. `finding` says which gradient or statistic was not.
NonFiniteError after_finite_loss(const StepBody& body, std::string_view finding, std::int64_t step);

}  // namespace tare::nn
