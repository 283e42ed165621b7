#include "device/staging.h"

#include <cstring>

namespace tare::cuda {

void Staging::upload(void* to, const void* from, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  for (std::size_t done = 0; done < bytes; done += slot_bytes, next_ = (next_ + 1) % slots) {
    const std::size_t count = std::min(slot_bytes, bytes - done);
    std::byte* slot = static_cast<std::byte*>(ring_.get()) + next_ * slot_bytes;
    if (!emptied_[next_].passed()) emptied_[next_].synchronize();
    std::memcpy(slot, static_cast<const std::byte*>(from) + done, count);
    check(cudaMemcpyAsync(static_cast<std::byte*>(to) + done, slot, count, cudaMemcpyHostToDevice,
                          stream_.get()),
          "cudaMemcpyAsync");
    emptied_[next_].record(stream_.get());
  }
}

}  // namespace tare::cuda
