#pragma once

#include <thread>

#include "replica/context.h"

namespace tare::distributed {

/// While a host waits for its GPU, it cannot notice that the GPU waits for another rank's. This thread does, or
/// that NCCL has failed, and ends the process, which ends the job.
std::jthread watch_over(ReplicaGroup& group, std::chrono::duration<double> timeout);

}  // namespace tare::distributed
