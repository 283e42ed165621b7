#pragma once

#include <deque>
#include <mutex>

#include "device/buffers.h"
#include "device/stream.h"

namespace tare::cuda {

/// Uploads from pinned memory, beside the step that is running. A destination is in use until that step ends,
/// so the bytes cross the bus on a stream of their own, into slots on the GPU, and the main stream only moves
/// them on from there. The slots grow to hold two of the largest upload.
class PrefetchBuffer {
 public:
  /// The device must be current, as for upload().
  explicit PrefetchBuffer(CudaStream& main) : main_(main), copies_(main.device()) {}
  ~PrefetchBuffer();
  PrefetchBuffer(const PrefetchBuffer&) = delete;
  PrefetchBuffer& operator=(const PrefetchBuffer&) = delete;

  /// The source may change as soon as this returns. False, with nothing done, if there is no room for a slot.
  bool upload(void* to, const void* from, std::size_t bytes);

 private:
  struct Slot {
    explicit Slot(Buffer memory) : memory(std::move(memory)) {}
    Buffer memory;
    CudaEvent emptied;
  };
  void grow(std::size_t bytes);

  CudaStream& main_;
  CudaStream copies_;
  std::mutex mutex_;
  CudaEvent landed_;
  std::deque<Slot> slots_;
  std::size_t next_ = 0;
  bool is_refused_ = false;
};

}  // namespace tare::cuda
