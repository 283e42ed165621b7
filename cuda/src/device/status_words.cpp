#include "device/status_words.h"

#include <array>

#include "runtime/backend.h"

namespace tare::cuda {

/// The words that a thread holds, by device, which go back when it ends. Code may still run on the thread
/// after that, in other destructors, and then takes a word for good.
struct StatusWords::Leases {
  struct Lease {
    StatusWords* from;
    Status* word;
  };
  static inline thread_local std::array<Lease, most_gpus> held{};

  Leases() = default;
  Leases(const Leases&) = delete;
  Leases& operator=(const Leases&) = delete;
  ~Leases() {
    for (Lease& lease : held) {
      if (lease.word == nullptr) continue;
      const std::lock_guard lock(lease.from->mutex_);
      lease.from->unused_.push_back(std::exchange(lease.word, nullptr));
    }
  }
};

Status* StatusWords::own() {
  thread_local const Leases give_back_at_exit;
  Leases::Lease& lease = Leases::held[stream_.device()];
  if (lease.word != nullptr) return lease.word;

  const std::lock_guard lock(mutex_);
  if (unused_.empty()) {
    constexpr std::size_t at_once = 64;
    auto* words = static_cast<Status*>(buffers_.emplace_back(device_buffer(at_once * sizeof(Status))).get());
    for (std::size_t i = 0; i < at_once; ++i) unused_.push_back(words + i);
  }
  clear(unused_.back());
  lease = {this, unused_.back()};
  unused_.pop_back();
  return lease.word;
}

Status StatusWords::collect() {
  Status status{};
  const cudaError_t queued =
      cudaMemcpyAsync(&status, own(), sizeof(status), cudaMemcpyDeviceToHost, stream_.get());
  stream_.synchronize();  // Even if that failed, so that no earlier download outlives its target.
  check(queued, "cudaMemcpyAsync");
  if (status.site != 0) clear(own());
  return status;
}

void StatusWords::clear(Status* word) {
  check(cudaMemsetAsync(word, 0, sizeof(Status), stream_.get()), "cudaMemsetAsync");
}

}  // namespace tare::cuda
