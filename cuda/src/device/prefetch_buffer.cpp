#include "device/prefetch_buffer.h"

#include "device/headroom.h"
#include "profile/watch.h"

namespace tare::cuda {
namespace {

constexpr std::size_t slot_bytes = (2_MiB).count();
/// Slots do not count towards the memory limit, so there are fewer of them when a limit is set.
constexpr std::size_t most_slots = 256, most_slots_under_a_limit = 8;
constexpr std::size_t spare_slots = 2;  // For a batch's smaller tensors.

}  // namespace

PrefetchBuffer::~PrefetchBuffer() {
  main_.destroy_when_idle([&] { slots_.clear(); });
}

void PrefetchBuffer::grow(std::size_t bytes) {
  const std::size_t wanted =
      std::min(2 * ((bytes - 1) / slot_bytes + 1) + spare_slots,
               is_limited(Device::cuda(main_.device())) ? most_slots_under_a_limit : most_slots);
  try {
    while (slots_.size() < wanted && !is_refused_) slots_.emplace_back(device_buffer(slot_bytes));
  } catch (const DeviceError&) {
    (void)cudaGetLastError();  // Clears the error. If the device itself has failed, the next call reports it.
    is_refused_ = true;
  }
}

bool PrefetchBuffer::upload(void* to, const void* from, std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  grow(bytes);
  if (slots_.empty()) return false;
  const profiling::Span span(profiling::Category::copy, "upload", Device::cuda(main_.device()), copies_,
                             "copies");
  for (std::size_t done = 0; done < bytes; done += slot_bytes, next_ = (next_ + 1) % slots_.size()) {
    const std::size_t count = std::min(slot_bytes, bytes - done);
    Slot& slot = slots_[next_];
    copies_.wait(slot.emptied);
    check(cudaMemcpyAsync(slot.memory.get(), static_cast<const std::byte*>(from) + done, count,
                          cudaMemcpyHostToDevice, copies_.get()),
          "cudaMemcpyAsync");
    landed_.record(copies_.get());
    main_.wait(landed_);
    check(cudaMemcpyAsync(static_cast<std::byte*>(to) + done, slot.memory.get(), count,
                          cudaMemcpyDeviceToDevice, main_.get()),
          "cudaMemcpyAsync");
    slot.emptied.record(main_.get());
  }
  landed_.synchronize();
  return true;
}

}  // namespace tare::cuda
