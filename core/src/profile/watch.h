// Reports work to the profiler, the placement log and NVTX. When all three are off, the cost is one atomic
// load.
#pragma once

#include <tare/core/op.h>

#include "base/owner.h"
#include "memory/stream.h"

namespace tare::profiling {

/// Returns whether the profiler, the placement log or NVTX is on.
bool is_watched();
/// Returns whether each kernel launch must be observed, which rules out CUDA graphs.
bool watches_kernels();

enum class Category : std::uint8_t { op, copy, collective, input, scope, memory, transfer };

/// One event of the timeline: an interval, or for Category::memory a new level.
struct Entry {
  Category category;
  Label name;
  Label layer = nullptr;
  Device device = {};
  bool is_kernel = false, is_backward = false;
  double flops = 0;
  std::size_t bytes = 0;  ///< For a transfer, the bytes sent to other replicas.
  int track = 0;
  double start = 0, seconds = 0;
};

class Session;

/// Records an interval from its construction to its destruction.
class TARE_BACK_END_API Span {
 public:
  /// Measures the calling thread's time.
  Span(Category category, std::string_view name);
  /// Measures the work that is queued on `stream` during the span. The trace names the stream `lane`.
  Span(Category category, std::string_view name, Device device, Stream& stream, std::string_view lane);
  ~Span();
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

  Entry entry;

 private:
  std::shared_ptr<Session> session_;
  Stream* stream_ = nullptr;
  std::unique_ptr<Timestamp> start_;
  bool has_range_ = false;
};

/// Runs a kernel as Backend::run() does, and reports it. Use it when is_watched() is true.
void run_watched(const Op& op, const Signature& signature, OwnerTag owner, const Kernel& kernel,
                 const Launch& launch);
/// Records how many bytes of its arena the calling thread's compiled step is using now.
void note_arena_use(Device device, std::size_t bytes);

}  // namespace tare::profiling
