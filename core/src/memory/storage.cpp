#include "memory/storage.h"

#include "memory/arena.h"
#include "runtime/backend.h"

namespace tare {

void Storage::allocate() {
  const bool is_data = device_ == Device::cpu() && owner_.kind == memory::Kind::data;
  Allocator& allocator = is_data ? data_allocator() : backend(device_).allocator();
  try {
    data_ = allocator.allocate(bytes_, owner_);
  } catch (const OutOfMemory&) {
    if (!Arena::release_idle(device_)) throw;
    data_ = allocator.allocate(bytes_, owner_);
  }
  allocator_ = &allocator;
}

void Storage::discard() noexcept {
  if (allocator_ != nullptr) std::exchange(allocator_, nullptr)->free(std::exchange(data_, nullptr));
}

Storage::~Storage() { discard(); }

}  // namespace tare
