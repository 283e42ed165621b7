// What the simulated libraries need of the simulated runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace tare::simulator {

/// Reports something that CUDA leaves undefined, and ends the process. What CUDA refuses gets its error code.
[[noreturn]] void violation(const std::string& what);

/// Counts a call by its name. True if a test has asked for it to fail.
bool must_fail(const char* call);

/// The calling thread's.
int current_device();
/// Such as 90.
int compute_capability(int device);

/// Device memory that a piece of work touches.
struct Range {
  const void* start;
  std::size_t bytes;
  const char* role;  ///< For messages. A literal.
};

struct Work {
  std::string name;
  /// When the work runs, each must be memory of the stream's device.
  std::vector<Range> ranges;
  /// Runs later, on any thread, and again at each replay of a graph, so it must own all that it needs. Only
  /// inside it can device memory be touched. It is left out when kernels are skipped.
  std::function<void()> compute;
  std::size_t copied_bytes = 0;  ///< For traces.
};

/// Queues work on a stream of the current device, or adds it to the capture that the stream is in.
cudaError_t submit(cudaStream_t stream, Work work);

/// Whether work on the stream is being captured, so that nothing may be allocated for it.
bool is_capturing(cudaStream_t stream);

}  // namespace tare::simulator
