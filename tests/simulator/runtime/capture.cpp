#include "simulator/runtime/capture.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <thread>

#include "simulator/runtime/call.h"

namespace tare::simulator {

struct Node {
  std::shared_ptr<const Work> work;
  std::vector<std::size_t> after;
};

struct Graph {
  int device = 0;
  std::vector<Node> nodes = {};
};

struct Capture {
  const Stream* origin;
  cudaStreamCaptureMode mode;
  Graph graph;
  std::thread::id thread = std::this_thread::get_id();
  bool spoilt = false, ended = false;
};

namespace {

struct CaptureState {
  std::set<Capture*> captures;
  std::set<const Graph*> graphs, executables;
};

CaptureState& capture_state() {
  static auto* one = new CaptureState;
  return *one;
}

const Graph& graph_of(const std::set<const Graph*>& known, const void* handle) {
  const auto found = known.find(static_cast<const Graph*>(handle));
  if (found == known.end()) violation("a graph was used that is destroyed, or was never created");
  return **found;
}

cudaError_t destroy(std::set<const Graph*>& known, const void* handle) {
  const std::unique_ptr<const Graph> graph(&graph_of(known, handle));
  known.erase(graph.get());
  return cudaSuccess;
}

bool all_precede(const Graph& graph, const std::vector<std::size_t>& last) {
  std::vector<bool> reached(graph.nodes.size());
  for (const std::size_t node : last) reached[node] = true;
  for (std::size_t node = reached.size(); node-- > 0;) {
    if (!reached[node]) return false;
    for (const std::size_t earlier : graph.nodes[node].after) reached[earlier] = true;
  }
  return true;
}

/// Each node gets a time, a random while after the last of those that it follows.
std::vector<std::size_t> some_order(const Graph& graph) {
  std::vector<std::uint64_t> times;
  for (const Node& node : graph.nodes) {
    std::uint64_t time = 0;
    for (const std::size_t earlier : node.after) time = std::max(time, times[earlier]);
    times.push_back(time + 1 + random_bits()() % 1000);
  }
  std::vector<std::size_t> order(times.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t node) { return times[node]; });
  return order;
}

}  // namespace

bool is_open(const CapturedMark& mark) { return mark.capture != nullptr && !mark.capture->ended; }

bool is_capturing(cudaStream_t stream) {
  const std::lock_guard lock(mutex());
  return is_open(stream_of(stream)->captured);
}

cudaError_t add_node(CapturedMark& mark, const std::shared_ptr<const Work>& work) {
  if (mark.capture->spoilt) return cudaErrorStreamCaptureInvalidated;
  std::vector<Node>& nodes = mark.capture->graph.nodes;
  nodes.push_back({work, mark.after});
  mark.after = {nodes.size() - 1};
  return cudaSuccess;
}

cudaError_t follow(CapturedMark& mark, const CapturedMark& event) {
  if (!is_open(mark)) mark = {event.capture};
  if (mark.capture != event.capture) return spoil(*mark.capture, cudaErrorStreamCaptureMerge);
  mark.after.insert(mark.after.end(), event.after.begin(), event.after.end());
  return cudaSuccess;
}

cudaError_t spoil(Capture& capture, cudaError_t error) {
  capture.spoilt = true;
  return error;
}

cudaError_t spoil(cudaStream_t stream, cudaError_t error) {
  return spoil(*stream_of(stream)->captured.capture, error);
}

bool spoils_a_capture() {
  bool any = false;
  for (Capture* capture : capture_state().captures) {
    const bool own = capture->thread == std::this_thread::get_id();
    if (capture->mode == cudaStreamCaptureModeGlobal ||
        (own && capture->mode != cudaStreamCaptureModeRelaxed)) {
      any = capture->spoilt = true;
    }
  }
  return any;
}

}  // namespace tare::simulator

using namespace tare::simulator;

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return runtime_call(__func__, [&] {
    Stream& origin = *stream_of(stream);
    if (is_open(origin.captured)) return cudaErrorIllegalState;
    origin.captured = {std::make_shared<Capture>(Capture{&origin, mode, {origin.device}})};
    capture_state().captures.insert(origin.captured.capture.get());
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  // Not runtime_call(): the capture ends even if the call fails.
  const std::lock_guard lock(mutex());
  *pGraph = nullptr;
  const Stream& origin = *stream_of(stream);
  if (!is_open(origin.captured)) return last_error() = cudaErrorIllegalState;
  Capture& capture = *origin.captured.capture;
  if (capture.origin != &origin) return last_error() = spoil(capture, cudaErrorStreamCaptureUnmatched);
  if (capture.thread != std::this_thread::get_id() && capture.mode != cudaStreamCaptureModeRelaxed) {
    return last_error() = spoil(capture, cudaErrorStreamCaptureWrongThread);
  }
  capture.ended = true;
  capture_state().captures.erase(&capture);
  if (must_fail(__func__) || capture.spoilt) return last_error() = cudaErrorStreamCaptureInvalidated;
  if (!all_precede(capture.graph, origin.captured.after))
    return last_error() = cudaErrorStreamCaptureUnjoined;
  auto* graph = new Graph(std::move(capture.graph));
  capture_state().graphs.insert(graph);
  *pGraph = reinterpret_cast<cudaGraph_t>(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* pGraphExec, cudaGraph_t graph, unsigned long long flags) {
  return runtime_call(__func__, [&] {
    if (flags != 0) return cudaErrorInvalidValue;
    auto* executable = new Graph(graph_of(capture_state().graphs, graph));
    capture_state().executables.insert(executable);
    *pGraphExec = reinterpret_cast<cudaGraphExec_t>(executable);
    return cudaSuccess;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  return runtime_call(__func__, [&] {
    const Graph& graph = graph_of(capture_state().executables, graphExec);
    if (is_capturing(stream)) return spoil(stream, cudaErrorStreamCaptureUnsupported);
    if (graph.device != stream_of(stream)->device) return cudaErrorInvalidValue;
    for (const std::size_t node : some_order(graph)) {
      if (const cudaError_t error = submit(stream, *graph.nodes[node].work); error != cudaSuccess)
        return error;
    }
    return cudaSuccess;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return runtime_call(__func__, [&] { return destroy(capture_state().graphs, graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  return runtime_call(__func__, [&] { return destroy(capture_state().executables, graphExec); });
}
