// The record of what the host queues, between start_trace() and stop_trace().
#pragma once

#include "simulator/control.h"
#include "simulator/runtime/streams.h"

namespace tare::simulator {

void trace_work(const Stream& stream, const std::string& name, std::size_t bytes);
void trace_event(const Stream& stream, Traced::Kind kind, cudaEvent_t event);

}  // namespace tare::simulator
