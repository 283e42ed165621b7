// Worker threads that compute elements ahead of their consumer, into a buffer with a size limit in bytes.
//
// Note [Sharing the cores]
//
// A CPU op runs on all cores and finishes only when its slowest thread does, so a worker that occupies one
// core stalls the whole op. When training leaves no core free, workers and steps therefore take turns. The
// consumer finds the buffer empty, sleeps while all the workers fill it, and then has the cores to itself
// until the buffer is empty again.
//
// A pipeline without map() or a generator is cheap compared with any step but a tiny one, and tiny steps gain
// little from threads. One thread therefore prefetches such a pipeline, and takes a CoreLoan if it turns out
// to be busy.
#pragma once

#include "pipeline/stage.h"

namespace tare::data {

/// The work that produces one element.
struct Task {
  /// The task's position in the output, counting from 0. In ordered mode, the consumer waits for every ticket
  /// in turn, so there must be no gaps.
  std::int64_t ticket;
  /// Computes the element. The consumer skips a result of nullopt.
  std::function<std::optional<Element>()> run;
};

/// Returns a worker's next task, or nullopt when it has no more. Workers call it concurrently.
using Claim = std::function<std::optional<Task>(int worker)>;

/// Returns a Claim whose workers read `source` one at a time, and then run `apply` in parallel.
Claim claims_on(Cursor source, std::function<Element(Element, std::int64_t number)> apply);

void check(std::string_view call, const WorkerOptions& options);
int worker_count(const WorkerOptions& options, const Context& context);
/// Returns the options of the stage with the most workers, among `stage` and all its sources.
WorkerOptions workers_for(const Stage& stage, const Context& context);

/// Runs the tasks on worker threads, and returns a cursor over the results. Destroying the cursor stops the
/// threads.
Cursor on_threads(Claim claim, const WorkerOptions& options, const Extent& extent, const Context& context);
/// Works like on_threads(), except that with one worker the tasks run on the consumer's thread.
Cursor share_out(Claim claim, const WorkerOptions& options, const Extent& extent, const Context& context);

/// If this thread is a worker whose cursor was destroyed, throws an object that is not a std::exception. Any
/// loop that may run for a long time should call it.
void stop_if_cancelled();

/// Prepares an element to wait in a buffer, and returns the bytes that it occupies. Views of much larger
/// blocks are copied, so that they do not keep those blocks alive.
std::size_t compact(Element& element);

}  // namespace tare::data
