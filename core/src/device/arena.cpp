#include "device/arena.h"

#include <algorithm>

#include "base/fail.h"
#include "device/backend.h"

namespace tare {
namespace {

struct Arenas {
  std::mutex mutex;
  std::vector<Arena*> arenas;
};

Arenas& arenas() {
  static auto* one = new Arenas;
  return *one;
}

}  // namespace

Arena::Arena() {
  const std::lock_guard lock(arenas().mutex);
  arenas().arenas.push_back(this);
}

Arena::~Arena() {
  const std::lock_guard lock(arenas().mutex);
  std::erase(arenas().arenas, this);
}

Arena::Use::Use(Arena& arena) : arena_(arena) {
  const std::lock_guard lock(arena_.mutex_);
  arena_.in_use_ = true;
}

Arena::Use::~Use() {
  const std::lock_guard lock(arena_.mutex_);
  arena_.in_use_ = false;
}

const std::shared_ptr<Storage>& Arena::Use::reserve(Device device, std::size_t bytes) const {
  auto& blocks = arena_.blocks_;
  if (const auto old = std::ranges::find(blocks, device, &Storage::device); old != blocks.end()) {
    if ((*old)->bytes() >= bytes) return *old;
    blocks.erase(old);  // Free the old block first, so that both are never held at once.
  }
  ++arena_.generation_;
  const OwnerScope owner(nullptr, memory::Kind::arena);
  auto block = std::make_shared<Storage>(device, bytes);
  block->allocate();
  return blocks.emplace_back(std::move(block));
}

std::byte* Arena::Use::reserve_pinned(Device gpu, std::size_t bytes) const {
  Pinned& pinned = arena_.pinned_;
  if (pinned.gpu == gpu && pinned.bytes >= bytes) return pinned.memory.get();
  pinned = {};
  ++arena_.generation_;
  std::shared_ptr<std::byte> memory = backend(gpu).pinned_memory(bytes);
  if (memory == nullptr) {
    throw OutOfMemory(
        {Device::cpu(), Bytes(bytes)},
        text("out of memory on the host: cannot pin {} for the activations that are offloaded from {}",
             Bytes(bytes), gpu));
  }
  pinned = {gpu, bytes, std::move(memory)};
  return pinned.memory.get();
}

bool Arena::release(std::optional<Device> device) {
  const std::lock_guard lock(mutex_);
  if (in_use_) return false;
  if (!device || pinned_.gpu == *device) pinned_ = {};
  return std::erase_if(blocks_, [&](const auto& block) { return !device || block->device() == *device; }) > 0;
}

bool Arena::release_idle(std::optional<Device> device) {
  const std::lock_guard lock(arenas().mutex);
  return std::ranges::count_if(arenas().arenas, [&](Arena* arena) { return arena->release(device); }) > 0;
}

}  // namespace tare
