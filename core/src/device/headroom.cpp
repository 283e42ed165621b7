#include "device/headroom.h"

#include "device/account.h"
#include "device/backend.h"

namespace tare {

std::vector<Ceiling> ceilings(Device device, std::optional<Bytes> cap) {
  Allocator& allocator = backend(device).allocator();
  const memory::Stats stats = allocator.stats();
  const Occupancy use = allocator.occupancy();
  // Other processes, and code that CUDA loads later, will want some of what is free now.
  const std::size_t free = backend(device).info().free_memory.count();
  const Bytes margin = std::min(Bytes(free / 16), gpu_overhead);
  const Bytes available = std::min(stats.reserved + Bytes(free) - margin, allocator.usable());

  const bool cap_binds = cap || (stats.limit && *stats.limit <= available);
  std::vector<Ceiling> all{{cap_binds ? Ceiling::Kind::cap : Ceiling::Kind::free_memory,
                            cap_binds ? (cap ? *cap : *stats.limit) : available, use, stats.live}};
  for (const Account* account = this_thread.account; account != nullptr; account = account->parent()) {
    const memory::Stats own = account->stats(device);
    all.push_back({Ceiling::Kind::budget, *own.limit, {.bytes = own.live.count()}, own.live});
  }
  return all;
}

Ceiling ceiling_of_card(Bytes size) {
  return {Ceiling::Kind::card, size - gpu_overhead, {.page = (2_MiB).count()}, {}};
}

bool is_limited(Device device) {
  return this_thread.account != nullptr || backend(device).allocator().stats().limit.has_value();
}

std::atomic<std::uint64_t>& limits_changed() {
  static std::atomic<std::uint64_t> count = 0;
  return count;
}

}  // namespace tare
