// Parallel loops on the CPU. Tare's kernels use OpenMP only through this header.
#pragma once

#include <tare/core/runtime.h>

#include <algorithm>
#include <cstdint>

namespace tare {

/// Below about this many element operations, waking a second thread costs more than it saves.
inline constexpr std::int64_t parallel_threshold = 1 << 15;

/// Returns the number of cores that the affinity mask and the cgroup quota allow.
int usable_cores();
/// Divides the cores among `processes` processes, including this one. A thread count that the user has set is
/// kept.
void share_cores_among(int processes);

/// Declares that a background thread is keeping one of the ops' cores busy. While a CoreLoan exists, small
/// ops run entirely on the calling thread instead of waiting for that core. They are still divided into the
/// same parts, so results do not change.
class CoreLoan {
 public:
  CoreLoan();
  ~CoreLoan();
  CoreLoan(const CoreLoan&) = delete;
  CoreLoan& operator=(const CoreLoan&) = delete;
};

void run_in_parallel(int parts, void (*body)(const void* context, int part), const void* context,
                     bool is_small);

/// Calls `body(first, last)` on consecutive ranges that together cover [0, count), one per thread.
/// `cost` is the rough number of element operations for each index. `body` must not throw.
template <class Body>
void parallel_for(std::int64_t count, std::int64_t cost, const Body& body) {
  if (count <= 0) return;
  const std::int64_t grain = std::max<std::int64_t>(parallel_threshold / std::max<std::int64_t>(cost, 1), 1);
  const auto parts = static_cast<int>(std::min<std::int64_t>(count / grain, thread_count()));
  if (parts <= 1) {
    body(std::int64_t{0}, count);
    return;
  }
  const auto one = [&](int part) { body(count * part / parts, count * (part + 1) / parts); };
  run_in_parallel(
      parts, [](const void* context, int part) { (*static_cast<decltype(&one)>(context))(part); }, &one,
      cost < 64 * parallel_threshold / count);
}

/// Makes libraries that ask OpenMP for a thread count use ours, and then restores the host program's.
class LibraryThreads {
 public:
  explicit LibraryThreads(int count = thread_count());
  ~LibraryThreads();
  LibraryThreads(const LibraryThreads&) = delete;
  LibraryThreads& operator=(const LibraryThreads&) = delete;

 private:
  int previous_;
};

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

/// Stops the OpenMP threads that the calling thread has started, so that they do not spin on cores that
/// others need.
void dismiss_helper_threads();

}  // namespace tare
