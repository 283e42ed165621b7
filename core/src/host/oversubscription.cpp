#include "host/oversubscription.h"

#include <omp.h>
#include <sched.h>
#include <sys/resource.h>
#include <tare/core/runtime.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "base/environment.h"

namespace tare {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Reading {
  static Reading now() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return {Clock::now(), usage.ru_nivcsw};
  }

  /// A competing process preempts us about 200 times a second. The Linux kernel's own work causes a tenth of
  /// that, in bursts.
  bool is_oversubscribed_since(const Reading& earlier) const {
    const std::chrono::duration<double> elapsed = time - earlier.time;
    return static_cast<double>(preemptions - earlier.preemptions) >
           (100 + 2 * thread_count()) * elapsed.count();
  }

  Clock::time_point time;
  long preemptions;
};

std::atomic_flag is_watching;  // The thread that sets this flag owns `last_reading`.
Reading last_reading{};
std::atomic<bool> has_had_background_work = false;

/// libgomp has no call to stop the spinning, but it stops by itself while it has more threads than cores,
/// even if they are idle. So this function keeps a team of idle threads alive until the contention ends.
void keep_spare_threads(int count) {
#pragma omp parallel num_threads(count)
  {
#pragma omp barrier  // The compiler drops an empty region.
  }
  for (bool is_oversubscribed = true; is_oversubscribed;) {
    std::this_thread::sleep_for(1s);
    const Reading reading = Reading::now();
    is_oversubscribed = reading.is_oversubscribed_since(last_reading);
    last_reading = reading;
  }
  is_watching.clear();
}

}  // namespace

void work_in_background() {
  has_had_background_work = true;
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);  // If this fails, ops are merely slower.
}

void adapt_to_oversubscription() {
  static const bool is_left_to_us = !environment("OMP_WAIT_POLICY") && !environment("GOMP_SPINCOUNT");
  if (!is_left_to_us || is_watching.test() || is_watching.test_and_set()) return;
  if (Clock::now() - last_reading.time > 300ms) {
    const Reading earlier = std::exchange(last_reading, Reading::now());
    if (!has_had_background_work.exchange(false) && last_reading.is_oversubscribed_since(earlier)) {
      try {
        return std::thread(keep_spare_threads, std::max(omp_get_num_procs() - thread_count(), 0) + 2)
            .detach();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): spinning is only slower.
      }
    }
  }
  is_watching.clear();
}

}  // namespace tare
