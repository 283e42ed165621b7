// How work is shown to the profiler, the placement log and NVTX. With none of them on, it costs one load.
#pragma once

#include <tare/core/op.h>

#include "base/owner.h"
#include "memory/stream.h"

namespace tare::profiling {

bool is_watched();
/// Whether each kernel must be seen, which those in a graph are not.
bool watches_kernels();

enum class Category : std::uint8_t { op, copy, collective, input, scope, memory, transfer };

/// A stretch of time, or for memory a level from then on.
struct Entry {
  Category category;
  Label name;
  Label layer = nullptr;
  Device device = {};
  bool is_kernel = false, is_backward = false;
  double flops = 0;
  std::size_t bytes = 0;  ///< Of a transfer: what it sent to other replicas.
  int track = 0;
  double start = 0, seconds = 0;
};

class Session;

/// From its construction to the end of its scope.
class TARE_BACK_END_API Span {
 public:
  /// Of the calling thread's time.
  Span(Category category, std::string_view name);
  /// Of what is queued meanwhile on a stream of `device`. The trace calls that stream `lane`.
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

/// Backend::run(), for when is_watched().
void run_watched(const Op& op, const Signature& signature, OwnerTag owner, const Kernel& kernel,
                 const Launch& launch);
/// What the calling thread's compiled step now holds in its arena.
void note_arena_use(Device device, std::size_t bytes);

}  // namespace tare::profiling
