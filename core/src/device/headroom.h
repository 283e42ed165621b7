// What limits the memory that may still be taken on a device.
#pragma once

#include <tare/core/memory.h>

#include <algorithm>
#include <atomic>

#include "memory/heap.h"

namespace tare {

/// An allowance for a GPU's context, library handles and code, which loads lazily and so cannot be measured.
inline constexpr Bytes gpu_overhead = 1_GiB;

struct Ceiling {
  enum class Kind : std::uint8_t { cap, budget, free_memory, card };

  /// The least limit with which `blocks` more blocks, of `bytes` in all, are sure to fit.
  Bytes required(std::size_t bytes, std::size_t blocks) const {
    return Bytes(round_up(use.bytes + bytes, use.page) + std::min(use.gaps, blocks) * use.page);
  }

  Kind kind = Kind::cap;
  Bytes limit = {};
  Occupancy use = {};
  Bytes live = {};
};

/// The cap or else the free memory, and each budget that this thread's allocations are charged to. `cap`
/// replaces the device's own.
std::vector<Ceiling> ceilings(Device device, std::optional<Bytes> cap = {});
/// That of a GPU of this size with nothing on it.
Ceiling ceiling_of_card(Bytes size);

/// Whether the device has a cap, or this thread a budget.
TARE_BACK_END_API bool is_limited(Device device);
/// Changes whenever a cap or a budget does.
std::atomic<std::uint64_t>& limits_changed();

}  // namespace tare
