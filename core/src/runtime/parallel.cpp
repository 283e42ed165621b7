#include "runtime/parallel.h"

#include <omp.h>

#include <atomic>

#include "runtime/environment.h"
#include "runtime/host.h"

namespace tare {
namespace {

constexpr int most_threads = 4096;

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
  const int cores = omp_get_num_procs();  // Those in the affinity mask.
  return std::min(cores, cgroup_cores().value_or(cores));
}

std::atomic<int>& threads() {
  static std::atomic<int> count = default_thread_count();
  return count;
}

}  // namespace

int thread_count() { return threads().load(std::memory_order_relaxed); }
int set_thread_count(int count) { return threads().exchange(checked_count(count)); }

void run_in_parallel(int parts, void (*body)(const void* context, int part), const void* context) {
  // Always the whole team: libgomp ends the spare threads of a smaller one, and must start them again later.
#pragma omp parallel for num_threads(thread_count()) schedule(static, 1)
  for (int part = 0; part < parts; ++part) body(context, part);
}

LibraryThreads::LibraryThreads(int count) : previous_(omp_get_max_threads()) { omp_set_num_threads(count); }
LibraryThreads::~LibraryThreads() { omp_set_num_threads(previous_); }

}  // namespace tare
