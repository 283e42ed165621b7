#include "simulator/runtime/streams.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "simulator/runtime/call.h"
#include "simulator/runtime/capture.h"
#include "simulator/runtime/schedule.h"
#include "simulator/runtime/trace.h"

namespace tare::simulator {
namespace {

struct Event {
  int device = 0;
  Mark mark = {};
  CapturedMark captured = {};
  bool is_timed = false;
  std::shared_ptr<std::chrono::steady_clock::time_point> passed_at = {};
};

struct State {
  std::vector<std::shared_ptr<Stream>> streams;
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

/// It keeps a copy of the mark, as other threads may record or destroy an event meanwhile.
Goal passing(const Mark& mark) {
  return {[mark] { return mark.passed(); }};
}

cudaError_t wait_for(const Mark& mark, const CapturedMark& captured, cudaError_t if_captured) {
  if (is_open(captured)) return spoil(*captured.capture, if_captured);
  if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
  ++state().synchronizations;
  run_until(passing(mark));
  return cudaSuccess;
}

}  // namespace

bool Mark::passed() const { return stream == nullptr || stream->done >= count; }

const std::vector<std::shared_ptr<Stream>>& streams() { return state().streams; }

bool has_events(int device) {
  return std::ranges::any_of(state().events,
                             [&](const auto& event) { return event.second->device == device; });
}

Mark end_of(const std::shared_ptr<Stream>& stream) { return {stream, stream->done + stream->queue.size()}; }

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
  trace_work(*target, shared->name, shared->copied_bytes);
  note_change();
  wait_for_room(target);
  return cudaSuccess;
}

void wait_for_room(const std::shared_ptr<Stream>& stream) {
  constexpr std::size_t longest_queue = 1024;
  if (stream->queue.size() > longest_queue) run_until(passing({stream, stream->done + longest_queue / 2}));
}

void finish_device(int device) {
  ++state().synchronizations;
  std::vector<Mark> ends;  // Other threads may create streams during the wait.
  for (const auto& stream : state().streams) {
    if (stream->device == device) ends.push_back(end_of(stream));
  }
  for (const Mark& end : ends) run_until(passing(end));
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

cudaError_t cudaDeviceSynchronize() {
  return runtime_call(__func__, [&] {
    if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
    finish_device(use_current_device());
    return cudaSuccess;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return runtime_call(__func__, [&] {
    Stream& waiter = *stream_of(stream);
    const Event& awaited = event_of(event);
    if (flags != 0) return cudaErrorInvalidValue;
    if (is_open(awaited.captured)) return follow(waiter.captured, awaited.captured);
    if (is_open(waiter.captured)) return spoil(stream, cudaErrorStreamCaptureIsolation);
    waiter.queue.push_back({.after = awaited.mark});
    trace_event(waiter, Traced::Kind::wait, event);
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return runtime_call(__func__, [&] {
    auto made = std::make_unique<Event>(
        Event{.device = use_current_device(), .is_timed = (flags & cudaEventDisableTiming) == 0});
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
    if (recorded.is_timed && !is_open(target->captured)) {
      recorded.passed_at = std::make_shared<std::chrono::steady_clock::time_point>();
      const auto note_time = [time = recorded.passed_at] { *time = std::chrono::steady_clock::now(); };
      target->queue.emplace_back().work = std::make_shared<const Work>(Work{"timestamp", {}, note_time});
    }
    recorded.mark = end_of(target);
    recorded.captured = target->captured;
    if (!is_open(target->captured)) trace_event(*target, Traced::Kind::record, event);
    return cudaSuccess;
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return runtime_call(__func__, [&] {
    const Event& asked = event_of(event);
    if (is_open(asked.captured)) return spoil(*asked.captured.capture, cudaErrorCapturedEvent);
    if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
    catch_up(passing(asked.mark));
    if (!asked.mark.passed() && random_bits()() % 4 == 0) poll(passing(asked.mark));  // So that polling ends.
    return asked.mark.passed() ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  return runtime_call(__func__, [&] {
    const Event &first = event_of(start), &last = event_of(end);
    if (first.passed_at == nullptr || last.passed_at == nullptr || first.device != last.device)
      return cudaErrorInvalidResourceHandle;
    if (!first.mark.passed() || !last.mark.passed()) return cudaErrorNotReady;
    *ms = std::chrono::duration<float, std::milli>(*last.passed_at - *first.passed_at).count();
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return runtime_call(__func__, [&] {
    const Event& awaited = event_of(event);
    return wait_for(awaited.mark, awaited.captured, cudaErrorCapturedEvent);
  });
}
