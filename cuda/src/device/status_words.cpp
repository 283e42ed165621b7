#include "device/status_words.h"

#include <array>
#include <atomic>
#include <mutex>

#include "device/backend.h"

namespace tare::cuda {
namespace {

std::mutex words_mutex;
std::atomic<std::uint64_t> last_id = 0;
std::array<StatusWords*, most_gpus> of_device;

}  // namespace

/// Holds a thread's status word for each device, and returns the words when the thread ends. If a later
/// thread-local destructor uses the GPU, it gets a new word that is never returned.
struct StatusWords::Leases {
  struct Lease {
    std::uint64_t from;
    StatusWord* word;
  };
  static inline thread_local std::array<Lease, most_gpus> held{};

  Leases() = default;
  Leases(const Leases&) = delete;
  Leases& operator=(const Leases&) = delete;
  ~Leases() {
    const std::lock_guard lock(words_mutex);
    for (int device = 0; device < most_gpus; ++device) {
      const Lease lease = std::exchange(held[device], {});
      StatusWords* words = of_device[device];
      if (words == nullptr || words->id_ != lease.from) continue;
      const std::lock_guard own(words->mutex_);
      words->unused_.push_back(lease.word);
    }
  }
};

StatusWords::StatusWords(CudaStream& stream) : stream_(stream), id_(++last_id) {
  const std::lock_guard lock(words_mutex);
  of_device[stream_.device()] = this;
}

StatusWords::~StatusWords() {
  const std::lock_guard lock(words_mutex);
  of_device[stream_.device()] = nullptr;
}

StatusWord* StatusWords::own() {
  thread_local const Leases give_back_at_exit;
  Leases::Lease& lease = Leases::held[stream_.device()];
  if (lease.from == id_) return lease.word;

  const std::lock_guard lock(mutex_);
  if (unused_.empty()) {
    constexpr std::size_t at_once = 64;
    auto* words =
        static_cast<StatusWord*>(buffers_.emplace_back(device_buffer(at_once * sizeof(StatusWord))).get());
    for (std::size_t i = 0; i < at_once; ++i) unused_.push_back(words + i);
  }
  clear(unused_.back());
  lease = {id_, unused_.back()};
  unused_.pop_back();
  return lease.word;
}

StatusWord StatusWords::collect() {
  StatusWord status{};
  const cudaError_t queued =
      cudaMemcpyAsync(&status, own(), sizeof(status), cudaMemcpyDeviceToHost, stream_.get());
  // Wait even if the copy failed, so that no earlier download outlives its destination.
  stream_.synchronize();
  check(queued, "cudaMemcpyAsync");
  if (status.site != 0) clear(own());
  return status;
}

void StatusWords::clear(StatusWord* word) {
  check(cudaMemsetAsync(word, 0, sizeof(StatusWord), stream_.get()), "cudaMemsetAsync");
}

}  // namespace tare::cuda
