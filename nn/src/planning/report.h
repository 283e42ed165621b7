// Turns a planner's choices into Plans, log lines and errors.
#pragma once

#include "planning/planner.h"

namespace tare::nn {

/// Returns the public Plan. The planner's first job must be a training step.
Plan plan_of(const Planner& planner, PrecisionPolicy precision);

Fitting fitting_of(const Planner& planner, std::size_t job);
/// Returns the log line that says how a job was made to fit.
std::string announcement(const Planner& planner, std::size_t job);
/// Returns the error for a job that does not fit.
OutOfMemory refusal(const Planner& planner, std::size_t job);

}  // namespace tare::nn
