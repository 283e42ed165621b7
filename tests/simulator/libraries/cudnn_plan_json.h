// Execution plans as text, which outlives the process that planned them.
#pragma once

#include "simulator/libraries/cudnn_descriptor.h"

namespace tare::simulator {

std::string plan_to_json(const Descriptor& plan);

/// Gives the plan its problem and its engine. Refuses text that is damaged, or is for another architecture.
void plan_from_json(Descriptor& plan, std::string json, int device);

}  // namespace tare::simulator
