// Explains why a training step produced a NaN or an infinity.
#pragma once

#include "step/step.h"

namespace tare::nn {

/// Runs the failed step's forward pass again, eagerly and on the default device, and returns an error that
/// says where the first NaN or infinity arose. The failed step changed nothing, so even the dropout masks
/// repeat.
NonFiniteError diagnose(StepBody& body, const data::Batch& batch, std::int64_t step, int replicas);

/// Runs the forward pass again on one device, and returns whether the loss is finite.
bool has_finite_loss(StepBody& body, const data::Batch& batch);
/// Returns the error for a step whose loss was finite. `finding` says which gradient or statistic was not.
NonFiniteError after_finite_loss(const StepBody& body, std::string_view finding, std::int64_t step);

}  // namespace tare::nn
