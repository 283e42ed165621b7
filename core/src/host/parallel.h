// The only place where our own code meets OpenMP.
#pragma once

#include <tare/core/runtime.h>

#include <algorithm>
#include <cstdint>

namespace tare {

/// Below about this many element operations, waking a second thread costs more than it saves.
inline constexpr std::int64_t parallel_threshold = 1 << 15;

/// As many as the affinity mask and the cgroup quota allow.
int usable_cores();
/// So many, this one included, have the same cores. A thread count that the user has chosen stays.
void share_cores_among(int processes);

/// For a thread that keeps busy a core which ops count on. While one exists, small ops run on their caller
/// alone rather than wait for that core. They keep their parts, so no result changes.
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

/// Ends the OpenMP threads that this one has started. Between ops they spin, on cores that others may need.
void dismiss_helper_threads();

}  // namespace tare
