// Threads that end the process, and so the job, if it is stuck where it cannot notice.
#pragma once

#include <thread>

#include "replica/context.h"

namespace tare::distributed {

/// For a GPU that waits for another rank's while its host waits for it, and for a failure of NCCL.
std::jthread watch_over(ReplicaGroup& group, std::chrono::duration<double> timeout);

/// For a call that blocks. Dropping the result calls it off. `waiting_at` is a literal.
std::jthread end_job_after(std::chrono::duration<double> timeout, const char* waiting_at);

}  // namespace tare::distributed
