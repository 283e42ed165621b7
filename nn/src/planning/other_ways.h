#pragma once

#include "planning/planner.h"

namespace tare::nn {

/// Returns advice for a training step that does not fit. There is a line for each way of saving memory that
/// the user must opt into, with the limit that would then replace `smallest`. The result is empty if the
/// weights hardly matter.
std::string other_ways(const Planner& planner, std::size_t job, Bytes smallest);

}  // namespace tare::nn
