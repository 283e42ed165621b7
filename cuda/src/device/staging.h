#pragma once

#include <array>
#include <mutex>

#include "device/buffers.h"
#include "device/stream.h"

namespace tare::cuda {

/// Uploads go through a ring of pinned slots. The source may change or be freed as soon as upload() returns,
/// and the host waits only when it is a whole ring ahead of the GPU.
class Staging {
 public:
  explicit Staging(CudaStream& stream) : stream_(stream), ring_(pinned_buffer(slots * slot_bytes)) {}

  void upload(void* to, const void* from, std::size_t bytes);

 private:
  static constexpr std::size_t slots = 16;
  static constexpr std::size_t slot_bytes = std::size_t{512} << 10U;

  CudaStream& stream_;
  std::mutex mutex_;
  Buffer ring_;
  std::array<CudaEvent, slots> emptied_;
  std::size_t next_ = 0;
};

}  // namespace tare::cuda
