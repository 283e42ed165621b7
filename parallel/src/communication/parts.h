// Note [Sharded updates]
//
// Replicas share the work and the memory of an optimizer, as in stage 2 of ZeRO (Rajbhandari et al., 2020).
// Each replica owns one part of the elements of each large parameter. It receives the summed gradient for
// that part only (a reduce-scatter), keeps the optimizer state for that part, and updates it. An all-gather
// then gives every replica the updated parts.
#pragma once

#include <algorithm>

#include "tensor/axes.h"

namespace tare {

/// Returns whether a parameter is large enough to shard. For a small parameter, the extra collective costs
/// more than it saves.
inline bool is_worth_sharding(std::int64_t elements, int replicas) {
  return elements >= std::max<std::int64_t>(4096, std::int64_t{64} * replicas);
}

/// Returns the elements that a replica owns. NCCL needs equal parts, so the last replica also owns the few
/// elements that are left over. Each part starts at a multiple of 16 bytes.
inline Shard owned_part(std::int64_t elements, int replica, int replicas) {
  const std::int64_t even = replicas == 1 ? elements : elements / replicas / 4 * 4;
  return {even * replica, replica + 1 < replicas ? even : elements - even * replica, elements};
}

}  // namespace tare
