#pragma once

#include <tare/core/status.h>

#include <mutex>
#include <vector>

#include "device/buffers.h"
#include "device/stream.h"

namespace tare::cuda {

/// Kernels report errors, such as a bad label, by writing to a status word in GPU memory. Each host thread
/// has its own word, so an error on one thread neither fails nor stalls a model on another. The device must
/// be current for all calls.
class StatusWords {
 public:
  explicit StatusWords(CudaStream& stream);
  ~StatusWords();
  StatusWords(const StatusWords&) = delete;
  StatusWords& operator=(const StatusWords&) = delete;

  /// Returns the calling thread's word.
  StatusWord* own();
  /// Waits for the stream, then returns the calling thread's status and clears its word.
  StatusWord collect();

 private:
  struct Leases;
  void clear(StatusWord* word);

  CudaStream& stream_;
  std::uint64_t id_;  // Distinguishes this object's leases from those made before the device was reopened.
  std::mutex mutex_;
  std::vector<Buffer> buffers_;
  std::vector<StatusWord*> unused_;
};

}  // namespace tare::cuda
