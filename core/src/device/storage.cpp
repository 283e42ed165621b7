#include "device/storage.h"

#include "device/account.h"
#include "device/arena.h"
#include "device/backend.h"

namespace tare {
namespace {
std::mutex ties_mutex;
}

void Storage::take_from(Allocator& allocator) {
  join_budget();
  try {
    shown_ = data_ = allocator.allocate(bytes_, owner_);
  } catch (...) {
    discard();
    throw;
  }
  allocator_ = &allocator;
}

void Storage::allocate() {
  if (device_.is_cpu() && (owner_.kind == memory::Kind::data || is_planned_)) {
    shown_ = data_ = data_allocator().allocate(bytes_, owner_);
    allocator_ = &data_allocator();
    return;
  }
  Allocator& allocator = backend(device_).allocator();
  try {
    take_from(allocator);
  } catch (const OutOfMemory&) {
    if (!Arena::release_idle(device_)) throw;
    take_from(allocator);
  }
}

void Storage::borrow(std::shared_ptr<std::byte> memory) {
  shown_ = data_ = memory.get();
  borrowed_ = std::move(memory);
}

std::shared_ptr<std::byte> Storage::lend() {
  const std::lock_guard lock(ties_mutex);
  // Blocks that share memory may swap their allocations. This block's address must now stay fixed, so the
  // sharing ends.
  for (const std::weak_ptr<Follower>& follower : ties_ != nullptr ? ties_->followers : Ties().followers) {
    if (const auto alive = follower.lock()) alive->stop_showing(*this);
  }
  if (borrowed_ == nullptr && data_ != nullptr)
    borrowed_ = {data_, [allocator = allocator_](std::byte* block) { allocator->free(block); }};
  return borrowed_;
}

void Storage::leave(Storage& other) noexcept {
  if (data() == data_) std::swap(data_, other.data_);
  std::memcpy(data_, data(), bytes_);
  shown_ = data_;
}

void Storage::join_budget() {
  Account* account = this_thread.account;
  if (account == nullptr || account_ != nullptr) return;
  account->charge(device_, round_up(bytes_), owner_);
  account_ = account->shared_from_this();
}

void Storage::discard() noexcept {
  shown_ = nullptr;
  if (std::exchange(borrowed_, nullptr) != nullptr) data_ = nullptr;
  // An empty block may outlive its device's allocator, so it must not call the allocator.
  if (data_ != nullptr) allocator_->free(std::exchange(data_, nullptr));
  allocator_ = nullptr;
  if (account_ != nullptr) std::exchange(account_, nullptr)->refund(device_, round_up(bytes_), owner_);
}

void Storage::release() noexcept {
  std::unique_lock lock(ties_mutex);
  const std::unique_ptr<Ties> ties = std::move(ties_);
  lock.unlock();
  discard();
  is_released_ = true;
  if (ties == nullptr) return;
  for (const std::weak_ptr<Follower>& follower : ties->followers) {
    if (const auto alive = follower.lock()) alive->release();
  }
}

void Storage::add_follower(const std::shared_ptr<Follower>& follower) {
  const std::lock_guard lock(ties_mutex);
  if (ties_ == nullptr) ties_ = std::make_unique<Ties>();
  std::erase_if(ties_->followers, std::mem_fn(&std::weak_ptr<Follower>::expired));
  ties_->followers.push_back(follower);
}

Storage::~Storage() { discard(); }

}  // namespace tare
