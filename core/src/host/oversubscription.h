// Between ops, OpenMP's threads spin for milliseconds, so that the next op starts at once. But if another
// process competes for a core, one thread spins away its time slice while the thread that it waits for is
// descheduled, and a step takes four times as long. So Tare lets the threads spin only while this process is
// seldom preempted.
#pragma once

namespace tare {

/// Call this at the start of each parallel op. It nearly always just reads the clock, and does nothing if the
/// user has set OMP_WAIT_POLICY or GOMP_SPINCOUNT.
void adapt_to_oversubscription();

/// Call this on a short-lived Tare thread that runs alongside the ops. The thread then waits for its turn
/// instead of preempting them, and is not mistaken for a competing process.
void work_in_background();

}  // namespace tare
