// The limits on how much more memory can be allocated on a device.
#pragma once

#include <tare/core/memory.h>

#include <algorithm>
#include <atomic>

#include "memory/heap.h"

namespace tare {

/// The headroom left for a GPU's context, library handles and kernel code. Code loads lazily, so this cannot
/// be measured in advance.
inline constexpr Bytes gpu_overhead = 1_GiB;

/// One limit on a device's memory, and how much of it is in use.
struct Ceiling {
  enum class Kind : std::uint8_t { cap, budget, free_memory, card };

  /// Returns the smallest limit under which `blocks` more blocks, totalling `bytes`, are sure to fit.
  Bytes required(std::size_t bytes, std::size_t blocks) const {
    return Bytes(round_up(use.bytes + bytes, use.page) + std::min(use.gaps, blocks) * use.page);
  }

  Kind kind = Kind::cap;
  Bytes limit = {};
  Occupancy use = {};
  Bytes live = {};
};

/// Returns the limits that apply to this thread: the cap or the free memory, whichever is lower, and each
/// budget that the thread is charged to. If given, `cap` replaces the device's cap.
std::vector<Ceiling> ceilings(Device device, std::optional<Bytes> cap = {});
/// Returns the ceiling of an empty GPU with `size` bytes of memory.
Ceiling ceiling_of_card(Bytes size);

/// Returns whether the device has a cap, or this thread has a budget.
TARE_BACK_END_API bool is_limited(Device device);
/// Returns a counter that is incremented whenever a cap or a budget changes.
std::atomic<std::uint64_t>& limits_changed();

}  // namespace tare
