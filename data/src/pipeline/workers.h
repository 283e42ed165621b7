// Threads that work ahead of a cursor's reader, into a buffer that is bounded in bytes.
//
// Note [Sharing the cores]
//
// A CPU op spreads over all cores and ends with its slowest thread, so a worker that borrows one core stalls
// all of them. When training leaves no core free, workers and steps therefore take turns: the reader finds
// the buffer empty, sleeps while all workers fill it, and then has the cores to itself until it is empty
// again.
//
// A pipeline without map() or a generator is light beside any step but a tiny one, whose ops gain little from
// threads. So one thread reads it ahead, and takes out a CoreLoan if it turns out to be busy.
#pragma once

#include "pipeline/stage.h"

namespace tare::data {

struct Task {
  /// Its place in the order. Tickets count from 0. If the order is kept, the reader waits for each of them.
  std::int64_t ticket;
  /// It may give nothing, which the reader passes over.
  std::function<std::optional<Element>()> run;
};

/// The next task of a worker, or nothing once there is no more for it. All workers call it at once.
using Claim = std::function<std::optional<Task>(int worker)>;

/// Workers take turns to read `source`, and then apply a function side by side.
Claim claims_on(Cursor source, std::function<Element(Element, std::int64_t number)> apply);

void check(std::string_view call, const WorkerOptions& options);
int worker_count(const WorkerOptions& options, const Context& context);
/// The most that any of the stages from `stage` down asks for.
WorkerOptions workers_for(const Stage& stage, const Context& context);

/// The results of the tasks. Dropping the cursor ends the threads.
Cursor on_threads(Claim claim, const WorkerOptions& options, const Extent& extent, const Context& context);
/// The same, but the reader does the work itself if there is one worker.
Cursor share_out(Claim claim, const WorkerOptions& options, const Extent& extent, const Context& context);

/// On a worker whose cursor was dropped, throws something that is no std::exception. Whatever may loop for
/// long calls it.
void stop_if_cancelled();

/// For an element that is to wait in a buffer: copies views of larger blocks, and returns the bytes it takes.
std::size_t compact(Element& element);

}  // namespace tare::data
