// Streams put their work off until the host waits for it. They then run in bursts, in random order, as far as
// their events and peers allow, and stop as soon as the host has what it waited for.
#pragma once

#include <functional>
#include <string>

namespace tare::simulator {

/// What a host thread waits for.
struct Goal {
  std::function<bool()> reached;
  /// What it needs of other threads, if it waits for more than streams. For messages.
  std::function<std::string()> obstacle = {};
  /// Whether it needs other processes. They wake no thread here, and may take any time.
  bool is_remote = false;
};

/// While nothing can run, it lets other threads into the simulator, so the caller's references may go stale.
void run_until(const Goal& goal);
/// Runs a little towards a goal that is not reached, and never blocks. If a remote goal has nothing to run,
/// it lets other threads in for a moment, so that its caller does not spin.
void poll(const Goal& goal);
/// If nothing has happened for a while, runs towards the goal as far as it can, as a GPU would have done
/// meanwhile. A host that looks only now and then would otherwise take the device for stalled.
void catch_up(const Goal& goal);

/// Wakes the threads that wait, and renews their patience.
void note_change();

}  // namespace tare::simulator
