#include "simulator/runtime/schedule.h"

#include <algorithm>

#include "simulator/runtime/call.h"
#include "simulator/runtime/joint.h"
#include "simulator/runtime/memory.h"
#include "simulator/runtime/streams.h"

namespace tare::simulator {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds nap(200e-6);  ///< Between two looks at other processes.

constexpr Seconds longest_idle(0.05);

std::uint64_t changes = 1;
Clock::time_point last_change;

bool can_run(const Stream& stream) {
  if (stream.held || stream.queue.empty()) return false;
  const Stream::Item& item = stream.queue.front();
  return item.after.passed() && (item.joint == nullptr || item.joint->can_run());
}

/// Some of the work of one stream. False if none can run.
bool run_burst(const Goal& goal) {
  std::vector<Stream*> ready;
  for (const auto& stream : streams()) {
    if (can_run(*stream)) ready.push_back(stream.get());
  }
  if (ready.empty()) return false;
  Stream& stream = *ready[random_bits()() % ready.size()];
  const std::size_t length = random_bits()() % 2 == 0 ? 1 : stream.queue.size();
  for (std::size_t i = 0; i < length && can_run(stream) && !goal.reached(); ++i) {
    if (const auto& work = stream.queue.front().work) execute(stream.device, *work);
    if (const auto& joint = stream.queue.front().joint) joint->run();
    stream.queue.pop_front();
    ++stream.done;
  }
  note_change();
  return true;
}

const Joint* first_joint(const Stream& stream) {
  return stream.queue.empty() ? nullptr : stream.queue.front().joint.get();
}

/// Since this thread first found that nothing could run, with no change in between.
Seconds time_stuck() {
  thread_local std::uint64_t seen = 0;
  thread_local Clock::time_point since;
  if (seen != changes) since = Clock::now();
  seen = changes;
  return Clock::now() - since;
}

/// For when nothing can run.
void require_hope(const Goal& goal) {
  if (goal.is_remote) return;
  // Any held stream excuses any wait, since a thread that is blocked on it cannot launch its part either.
  if (std::ranges::any_of(streams(), &Stream::held)) return;
  if (!goal.obstacle && std::ranges::none_of(streams(), [](const auto& s) { return first_joint(*s); })) {
    violation("the host waits for work that can never run");
  }
  // Even a cycle gets its time, since another thread may abort it.
  if (time_stuck().count() < settings().patience) return;
  std::string message = "deadlock: " + (goal.obstacle ? goal.obstacle() : "the host waits for a stream");
  for (const auto& stream : streams()) {
    if (const Joint* joint = first_joint(*stream)) message += "; " + joint->describe();
  }
  violation(message);
}

void hold(int device, bool held) {
  const std::lock_guard lock(mutex());
  for (const auto& stream : streams()) {
    if (stream->device == device) stream->held = held;
  }
  note_change();
}

}  // namespace

void run_until(const Goal& goal) {
  while (!goal.reached()) {
    if (run_burst(goal)) continue;
    close_memory();
    require_hope(goal);
    mutex().sleep(goal.is_remote ? nap : Seconds(std::min(settings().patience / 4, 1.0)));
  }
  close_memory();
}

void poll(const Goal& goal) {
  const bool ran = run_burst(goal);
  close_memory();
  if (ran) return;
  require_hope(goal);
  if (goal.is_remote) mutex().sleep(nap);
}

void catch_up(const Goal& goal) {
  if (Clock::now() - last_change < longest_idle) return;
  while (!goal.reached() && run_burst(goal)) continue;
  close_memory();
}

void note_change() {
  ++changes;
  last_change = Clock::now();
  mutex().wake_all();
}

void stall(int device) { hold(device, true); }
void resume(int device) { hold(device, false); }

}  // namespace tare::simulator
