#pragma once

#include <tare/core/status.h>

#include <mutex>
#include <vector>

#include "device/buffers.h"
#include "device/stream.h"

namespace tare::cuda {

/// One status word for each host thread, so that a bad label on one neither fails nor stalls a model on
/// another. The device must be current.
class StatusWords {
 public:
  explicit StatusWords(CudaStream& stream);
  ~StatusWords();
  StatusWords(const StatusWords&) = delete;
  StatusWords& operator=(const StatusWords&) = delete;

  /// The calling thread's word.
  StatusWord* own();
  /// Waits for the stream, and returns what the word held. It is clear afterwards.
  StatusWord collect();

 private:
  struct Leases;
  void clear(StatusWord* word);

  CudaStream& stream_;
  std::uint64_t id_;  // Tells leases from those of an earlier opening of the device.
  std::mutex mutex_;
  std::vector<Buffer> buffers_;
  std::vector<StatusWord*> unused_;
};

}  // namespace tare::cuda
