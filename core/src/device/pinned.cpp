#include "device/pinned.h"

#include <bit>
#include <set>

#include "device/backend.h"

namespace tare {
namespace {

constexpr Bytes least_block = 64_KiB;
constexpr Bytes most_pinned = 4_GiB;

struct Pools {
  std::mutex mutex;
  std::set<PinnedPool*> all;
};

Pools& pools() {
  static auto* one = new Pools;
  return *one;
}

}  // namespace

PinnedPool::PinnedPool(Device gpu, Growth growth) : gpu_(gpu), growth_(growth) {
  require_present(gpu);
  const std::lock_guard lock(pools().mutex);
  pools().all.insert(this);
}

PinnedPool::~PinnedPool() {
  const std::lock_guard lock(pools().mutex);
  pools().all.erase(this);
}

std::shared_ptr<std::byte> PinnedPool::take(std::size_t bytes) {
  if (Bytes(bytes) < least_block) return nullptr;
  const std::size_t size =
      round_up(bytes, std::bit_floor(bytes) / 4);  // Few sizes, so that blocks are reused.
  std::unique_lock lock(pools().mutex);
  if (!free_.contains(size) && Bytes(bytes_ + size) <= most_pinned) {
    bytes_ += size;
    missed_.push_back(size);
    lock.unlock();
    if (growth_ == Growth::at_once) catch_up();
    lock.lock();
  }
  const auto entry = free_.extract(size);
  lock.unlock();
  if (!entry) return nullptr;
  return {entry.mapped(), [pool = shared_from_this(), size](std::byte* block) {
            const std::lock_guard returning(pools().mutex);
            pool->free_.emplace(size, block);
          }};
}

void PinnedPool::catch_up() {
  std::unique_lock lock(pools().mutex);
  for (const std::size_t size : std::exchange(missed_, {})) {
    lock.unlock();
    const std::shared_ptr<std::byte> block = backend(gpu_).pinned_memory(size);
    lock.lock();
    if (block == nullptr) continue;
    blocks_[block.get()] = {size, block};
    free_.emplace(size, block.get());
  }
}

std::shared_ptr<PinnedPool> PinnedPool::holding(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  const std::lock_guard lock(pools().mutex);
  for (PinnedPool* pool : pools().all) {
    auto block = pool->blocks_.upper_bound(byte);
    if (block == pool->blocks_.begin()) continue;
    --block;
    if (std::less()(byte, block->first + block->second.first)) return pool->weak_from_this().lock();
  }
  return nullptr;
}

bool PinnedPool::any_uses(Device gpu) {
  const std::lock_guard lock(pools().mutex);
  return std::ranges::any_of(pools().all, [&](const PinnedPool* pool) {
    return (pool->gpu_ == gpu && !pool->blocks_.empty()) || pool->attachments_.contains(gpu.index);
  });
}

void* PinnedPool::attachment(Device gpu, const std::function<std::shared_ptr<void>()>& make) {
  const std::lock_guard lock(pools().mutex);
  if (!attachments_.contains(gpu.index)) attachments_.emplace(gpu.index, make());
  return attachments_[gpu.index].get();
}

}  // namespace tare
