// Work stealing for CPU kernels. Cores differ in speed, by design or because another program is using their
// hyperthread sibling. With equal shares, every op would wait for the slowest core.
#pragma once

#include <atomic>
#include <new>

#include "host/parallel.h"

namespace tare {

/// A set of tasks and the workers that run them. Each worker starts on its own range of tasks, which keeps
/// data in its cache from op to op, and then steals from the others. So no result may depend on which worker
/// runs a task. The constructor fixes the number of workers, so that a kernel can reserve workspace for each.
class Tasks {
  struct alignas(64) Range {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

 public:
  /// `cost` is as for parallel_for(). A task should take some microseconds.
  Tasks(std::int64_t count, std::int64_t cost, std::int64_t most_workers = thread_count())
      : count_(count),
        cost_(std::max<std::int64_t>(cost, 1)),
        workers_(
            std::max<std::int64_t>(std::min(count / ceil_div(parallel_threshold, cost_), most_workers), 1)) {}

  std::int64_t count() const { return count_; }
  std::int64_t workers() const { return workers_; }

  /// The tasks that one worker gets.
  class Queue {
   public:
    /// Returns the next task, or -1 if none is left.
    std::int64_t take() {
      for (; emptied_ < workers_; ++emptied_, at_ = at_ + 1 < workers_ ? at_ + 1 : 0) {
        Range& range = ranges_[at_];
        if (range.next.load(std::memory_order_relaxed) >= range.end) continue;
        if (const std::int64_t task = range.next.fetch_add(1, std::memory_order_relaxed); task < range.end)
          return task;
      }
      return -1;
    }

   private:
    friend Tasks;
    Queue(Range* ranges, std::int64_t workers, std::int64_t own)
        : ranges_(ranges), workers_(workers), at_(own) {}

    Range* ranges_;
    std::int64_t workers_, at_, emptied_ = 0;
  };

  /// Calls `body(worker, queue)` once for each worker.
  template <class Body>
  void run_workers(const Body& body) const {
    auto* ranges =
        static_cast<Range*>(__builtin_alloca_with_align(workers_ * sizeof(Range), 8 * alignof(Range)));
    for (std::int64_t i = 0; i < workers_; ++i)
      new (ranges + i) Range{count_ * i / workers_, count_ * (i + 1) / workers_};
    parallel_for(workers_, count_ / workers_ * cost_, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t worker = first; worker < last; ++worker) {
        Queue queue(ranges, workers_, worker);
        body(worker, queue);
      }
    });
  }

  /// Calls `body(worker, task)` once for each task.
  template <class Body>
  void run(const Body& body) const {
    run_workers([&](std::int64_t worker, Queue& queue) {
      for (std::int64_t task = queue.take(); task >= 0; task = queue.take()) body(worker, task);
    });
  }

 private:
  std::int64_t count_, cost_, workers_;
};

}  // namespace tare
