// Watchdog threads that end the process, and with it the job, if the process is blocked and cannot time out.
#pragma once

#include <thread>

#include "replica/context.h"

namespace tare::distributed {

/// Ends the process if NCCL fails, or if this rank's GPU waits for another rank for longer than `timeout`.
std::jthread watch_over(ReplicaGroup& group, std::chrono::duration<double> timeout);

/// Ends the process after `timeout`, unless the returned thread is destroyed first. `waiting_at` names the
/// blocking call, and must be a string literal.
std::jthread end_job_after(std::chrono::duration<double> timeout, const char* waiting_at);

}  // namespace tare::distributed
