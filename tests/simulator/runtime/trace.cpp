#include "simulator/runtime/trace.h"

#include <utility>

#include "simulator/runtime/mutex.h"

namespace tare::simulator {
namespace {

bool tracing = false;

std::vector<Traced>& entries() {
  static auto* all = new std::vector<Traced>;
  return *all;
}

}  // namespace

void trace_work(const Stream& stream, const std::string& name, std::size_t bytes) {
  if (tracing) entries().push_back({Traced::Kind::work, stream.device, &stream, name, nullptr, bytes});
}

void trace_event(const Stream& stream, Traced::Kind kind, cudaEvent_t event) {
  if (tracing) entries().push_back({kind, stream.device, &stream, "", event, 0});
}

void start_trace() {
  const std::lock_guard lock(mutex());
  entries().clear();
  tracing = true;
}

std::vector<Traced> stop_trace() {
  const std::lock_guard lock(mutex());
  tracing = false;
  return std::exchange(entries(), {});
}

}  // namespace tare::simulator
