#pragma once

#include <deque>
#include <mutex>

#include "device/buffers.h"
#include "device/stream.h"

namespace tare::cuda {

/// Uploads from pinned memory while the previous step is still running. That step still uses the destination,
/// so the bytes are first copied, on a separate stream, into slots on the GPU. The main stream then copies
/// them from the slots to the destination. The slots grow to hold twice the largest upload.
class PrefetchBuffer {
 public:
  /// The device must be current, both here and in upload().
  explicit PrefetchBuffer(CudaStream& main) : main_(main), copies_(main.device()) {}
  ~PrefetchBuffer();
  PrefetchBuffer(const PrefetchBuffer&) = delete;
  PrefetchBuffer& operator=(const PrefetchBuffer&) = delete;

  /// The caller may overwrite `from` as soon as this returns. Returns false, having done nothing, if there is
  /// no memory for a slot.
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
