// Between ops, OpenMP's threads spin for milliseconds. That makes the next op start at once, unless another
// process wants a core: then a thread spins away its turn while the one that it waits for has none, and a
// step takes four times as long. So they spin only while this process is seldom preempted.
#pragma once

namespace tare {

/// For the start of each parallel op; it nearly always just reads the clock. It does nothing if the user has
/// set OMP_WAIT_POLICY or GOMP_SPINCOUNT.
void adapt_to_oversubscription();

/// For a short-lived thread of Tare's own that works beside the ops. It then waits for its turn on a core,
/// and is not taken for another process.
void work_in_background();

}  // namespace tare
