#pragma once

#include "planning/planner.h"

namespace tare::nn {

/// For a training step that does not fit: a line for each way that the planner may not take by itself, with
/// the limit that would then do instead of `smallest`. It is empty if the weights hardly matter.
std::string other_ways(const Planner& planner, std::size_t job, Bytes smallest);

}  // namespace tare::nn
