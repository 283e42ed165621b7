// From a planner's choice to what the user is told.
#pragma once

#include "planning/planner.h"

namespace tare::nn {

/// The first job is for training.
Plan plan_of(const Planner& planner, PrecisionPolicy precision);

Fitting fitting_of(const Planner& planner, std::size_t job);
/// One line on what was done for a job.
std::string announcement(const Planner& planner, std::size_t job);
/// For a job that does not fit.
OutOfMemory refusal(const Planner& planner, std::size_t job);

}  // namespace tare::nn
