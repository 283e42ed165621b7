#include "host/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>

#include "base/environment.h"
#include "base/scoped.h"
#include "base/thread_state.h"
#include "host/host.h"
#include "host/oversubscription.h"

namespace tare {
namespace {

constexpr int most_threads = 4096;
std::atomic<int> loans = 0, sharers = 1;

int checked_count(long long count) {
  if (count < 1 || count > most_threads) {
    fail<ValueError>("got a thread count of {}, expected 1 to {}", count, most_threads);
  }
  return static_cast<int>(count);
}

int parse_count(const std::string& value) {
  const auto count = parse_integer(value);
  if (!count) fail<ValueError>("got '{}', expected a number of threads", value);
  return checked_count(*count);
}

int default_thread_count() {
  if (const auto count = environment("TARE_THREADS", parse_count)) return *count;
  if (environment("OMP_NUM_THREADS")) return omp_get_max_threads();
  return usable_cores();
}

std::atomic<int>& threads() {
  static std::atomic<int> count = default_thread_count();
  return count;
}

/// A child of fork() lacks the OpenMP threads, and would wait for them for ever. So they are stopped before a
/// fork, and the parent and the child each start new ones.
[[maybe_unused]] const int fork_handler = pthread_atfork(dismiss_helper_threads, nullptr, nullptr);

}  // namespace

int usable_cores() {
  static const int cores = std::min(omp_get_num_procs(), cgroup_cores().value_or(most_threads));
  return std::max(cores / sharers, 1);
}

void share_cores_among(int processes) {
  int unchanged = default_thread_count();
  threads();
  sharers = processes;
  threads().compare_exchange_strong(unchanged, default_thread_count());
}

CoreLoan::CoreLoan() { ++loans; }
CoreLoan::~CoreLoan() { --loans; }

int thread_count() {
  const int own = this_thread.threads;
  return own > 0 ? own : threads().load(std::memory_order_relaxed);
}

int set_thread_count(int count) { return threads().exchange(checked_count(count)); }

void run_in_parallel(int parts, void (*body)(const void* context, int part), const void* context,
                     bool is_small) {
  if (is_small && loans.load(std::memory_order_relaxed) > 0) {
    const Scoped in_turn(this_thread.runs_parts_in_turn, true);
    for (int part = 0; part < parts; ++part) body(context, part);
    return;
  }
  adapt_to_oversubscription();
  // Always use the whole team. For a smaller team, libgomp ends the spare threads and must restart them
  // later.
#pragma omp parallel for num_threads(thread_count()) schedule(static, 1)
  for (int part = 0; part < parts; ++part) body(context, part);
}

void dismiss_helper_threads() { omp_pause_resource(omp_pause_soft, omp_get_initial_device()); }

LibraryThreads::LibraryThreads(int count) : previous_(omp_get_max_threads()) {
  if (count > 1) adapt_to_oversubscription();
  // Libraries get one thread inside a parallel loop. They must also get one when the loop's parts run
  // serially.
  omp_set_num_threads(this_thread.runs_parts_in_turn ? 1 : count);
}
LibraryThreads::~LibraryThreads() { omp_set_num_threads(previous_); }

}  // namespace tare
