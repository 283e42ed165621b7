#include "watchdog.h"

#include <cstdlib>

#include "base/fail.h"
#include "base/log.h"

namespace tare::distributed {
namespace {

using namespace std::chrono_literals;

/// Extra time before a watchdog fires. Ranks that are waiting in MPI can name the stalled rank, so they
/// should report first.
constexpr auto watchdog_grace = 5s;

std::optional<std::string> trouble(Communicator& communicator, std::chrono::duration<double> timeout) {
  if (const auto failure = communicator.failure()) return failure->what();
  const std::optional<Delay> delay = communicator.delay();
  if (!delay || std::chrono::steady_clock::now() - delay->since < timeout + watchdog_grace)
    return std::nullopt;
  return text(
      "another rank's GPU has stalled: this rank has waited for {} s, at {}; if it is only slow, raise the "
      "strategy's timeout",
      timeout.count(), delay->awaited_at);
}

std::jthread end_job_at(std::function<std::optional<std::string>()> find_trouble) {
  return std::jthread([find_trouble = std::move(find_trouble)](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleep;
    while (!sleep.wait_for(lock, stop, 100ms, [&] { return stop.stop_requested(); })) {
      if (const auto why = find_trouble()) {
        write_log(LogLevel::error, text("ending the job, as {}", *why));
        std::_Exit(EXIT_FAILURE);
      }
    }
  });
}

}  // namespace

std::jthread watch_over(ReplicaGroup& group, std::chrono::duration<double> timeout) {
  return end_job_at([&group, timeout] { return trouble(*group.communicator, timeout); });
}

std::jthread end_job_after(std::chrono::duration<double> timeout, const char* waiting_at) {
  return end_job_at([=, start = std::chrono::steady_clock::now()]() -> std::optional<std::string> {
    if (std::chrono::steady_clock::now() - start < timeout + watchdog_grace) return std::nullopt;
    return text("another rank has stalled: this rank has waited for {} s, at {}", timeout.count(),
                waiting_at);
  });
}

}  // namespace tare::distributed
