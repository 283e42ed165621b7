#include "simulator/runtime/streams.h"

#include <algorithm>
#include <map>

#include "simulator/runtime/call.h"
#include "simulator/runtime/capture.h"
#include "simulator/runtime/memory.h"

namespace tare::simulator {
namespace {

struct Event {
  int device = 0;
  Mark mark = {};
  CapturedMark captured = {};
};

struct State {
  std::vector<std::shared_ptr<Stream>> streams;  // In order of creation, so that a seed gives one schedule.
  std::map<cudaEvent_t, std::unique_ptr<Event>> events;
  std::int64_t synchronizations = 0;
};

State& state() {
  static auto* one = new State;
  return *one;
}

Event& event_of(cudaEvent_t handle) {
  const auto found = state().events.find(handle);
  if (found == state().events.end()) violation("an event was used that is destroyed, or was never created");
  return *found->second;
}

Mark end_of(const std::shared_ptr<Stream>& stream) { return {stream, stream->done + stream->queue.size()}; }
bool can_run(const Stream& stream) { return !stream.queue.empty() && stream.queue.front().after.passed(); }

/// Some of the work of one stream.
void run_burst(const Mark& until) {
  std::vector<Stream*> ready;
  for (const auto& stream : state().streams) {
    if (can_run(*stream)) ready.push_back(stream.get());
  }
  if (ready.empty()) violation("the host waits for work that can never run");
  Stream& stream = *ready[random_bits()() % ready.size()];
  const std::size_t length = random_bits()() % 2 == 0 ? 1 : stream.queue.size();
  for (std::size_t i = 0; i < length && can_run(stream) && !until.passed(); ++i) {
    if (const auto& work = stream.queue.front().work) execute(stream.device, *work);
    stream.queue.pop_front();
    ++stream.done;
  }
}

void run_until(const Mark& mark) {
  while (!mark.passed()) run_burst(mark);
  close_memory();
}

cudaError_t wait_for(const Mark& mark, const CapturedMark& captured, cudaError_t if_captured) {
  if (is_open(captured)) return spoil(*captured.capture, if_captured);
  if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
  ++state().synchronizations;
  run_until(mark);
  return cudaSuccess;
}

}  // namespace

bool Mark::passed() const { return stream == nullptr || stream->done >= count; }

const std::shared_ptr<Stream>& stream_of(cudaStream_t handle) {
  if (handle == nullptr) violation("the default stream was used, which belongs to the host program");
  for (const auto& stream : state().streams) {
    if (reinterpret_cast<cudaStream_t>(stream.get()) == handle && !stream->destroyed) return stream;
  }
  violation("a stream was used that is destroyed, or was never created");
}

cudaError_t submit(cudaStream_t stream, Work work) {
  const std::lock_guard lock(mutex());
  const std::shared_ptr<Stream>& target = stream_of(stream);
  if (target->device != use_current_device()) return cudaErrorInvalidResourceHandle;
  auto shared = std::make_shared<const Work>(std::move(work));
  if (is_open(target->captured)) return add_node(target->captured, shared);
  target->queue.push_back({.work = shared});
  constexpr std::size_t longest_queue = 1024;  // A launch blocks when the queue is full.
  if (target->queue.size() > longest_queue) run_until({target, target->done + longest_queue / 2});
  return cudaSuccess;
}

void finish_device(int device) {
  ++state().synchronizations;
  for (const auto& stream : state().streams) {
    if (stream->device == device) run_until(end_of(stream));
  }
}

std::int64_t synchronizations() {
  const std::lock_guard lock(mutex());
  return state().synchronizations;
}

}  // namespace tare::simulator

using namespace tare::simulator;

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned flags) {
  return runtime_call(__func__, [&] {
    if (flags != cudaStreamNonBlocking)
      violation("a stream that waits for the default stream is not simulated");
    std::erase_if(state().streams,
                  [](const auto& stream) { return stream->destroyed && stream->queue.empty(); });
    state().streams.push_back(std::make_shared<Stream>(Stream{.device = use_current_device()}));
    *pStream = reinterpret_cast<cudaStream_t>(state().streams.back().get());
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return runtime_call(__func__, [&] {
    stream_of(stream)->destroyed = true;  // What is queued still runs.
    return cudaSuccess;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::lock_guard lock(mutex());
  const std::shared_ptr<Stream>& target = stream_of(stream);
  // First the wait: its errors are those of work that has run.
  const cudaError_t waited = wait_for(end_of(target), target->captured, cudaErrorStreamCaptureUnsupported);
  return runtime_call(__func__, [&] { return waited; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return runtime_call(__func__, [&] {
    Stream& waiter = *stream_of(stream);
    const Event& awaited = event_of(event);
    if (flags != 0) return cudaErrorInvalidValue;
    if (is_open(awaited.captured)) return follow(waiter.captured, awaited.captured);
    if (is_open(waiter.captured)) return spoil(stream, cudaErrorStreamCaptureIsolation);
    waiter.queue.push_back({.after = awaited.mark});
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return runtime_call(__func__, [&] {
    auto made = std::make_unique<Event>(Event{.device = use_current_device()});
    *event = reinterpret_cast<cudaEvent_t>(made.get());
    state().events[*event] = std::move(made);
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return runtime_call(__func__, [&] {
    return state().events.erase(event) > 0 ? cudaSuccess : cudaErrorInvalidResourceHandle;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return runtime_call(__func__, [&] {
    const std::shared_ptr<Stream>& target = stream_of(stream);
    Event& recorded = event_of(event);
    if (recorded.device != target->device) return cudaErrorInvalidResourceHandle;
    recorded = {target->device, end_of(target), target->captured};
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return runtime_call(__func__, [&] {
    const Event& asked = event_of(event);
    if (is_open(asked.captured)) return spoil(*asked.captured.capture, cudaErrorCapturedEvent);
    if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
    if (!asked.mark.passed() && random_bits()() % 4 == 0) {  // So that polling ends.
      run_burst(asked.mark);
      close_memory();
    }
    return asked.mark.passed() ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return runtime_call(__func__, [&] {
    const Event& awaited = event_of(event);
    return wait_for(awaited.mark, awaited.captured, cudaErrorCapturedEvent);
  });
}
