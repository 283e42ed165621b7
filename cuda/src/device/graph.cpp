#include "device/graph.h"

#include "device/check.h"

namespace tare::cuda {

CudaGraph::CudaGraph(CudaStream& main, StatusWords& status,
                     const std::function<void(void*, StatusWord*)>& queue)
    : main_(main), status_(status), word_(status.own()) {
  // Capture on a separate stream, in thread-local mode, because other threads keep using the main stream.
  const CudaStream stream(main.device());
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  std::exception_ptr failure;
  try {
    queue(stream.get(), word_);
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t graph = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(stream.get(), &graph);
  const auto destroy = [](cudaGraph_t made) { check_quietly(cudaGraphDestroy(made), "cudaGraphDestroy"); };
  const std::unique_ptr<CUgraph_st, decltype(destroy)> owner(graph);
  if (failure) {
    (void)cudaGetLastError();  // Clear the capture's own error, which is only a consequence of the exception.
    std::rethrow_exception(failure);
  }
  check(ended, "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&executable_, graph, 0), "cudaGraphInstantiate");
}

// Launches that are already queued still run after the graph is destroyed.
CudaGraph::~CudaGraph() { check_quietly(cudaGraphExecDestroy(executable_), "cudaGraphExecDestroy"); }

bool CudaGraph::launch() {
  const OnDevice current(main_.device());
  if (status_.own() != word_) return false;
  check(cudaGraphLaunch(executable_, main_.get()), "cudaGraphLaunch");
  return true;
}

}  // namespace tare::cuda
