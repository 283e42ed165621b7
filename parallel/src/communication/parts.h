// Note [Sharded updates]
//
// Replicas share the work and the memory of an optimizer, as in stage 2 of ZeRO (Rajbhandari et al., 2020).
// Each owns one part of the elements of each large parameter. It gets the sum of the gradients for that part
// alone, keeps the optimizer's state for it, and updates it. Then all gather the parts that the others have
// updated.
#pragma once

#include <algorithm>

#include "tensor/axes.h"

namespace tare {

/// For smaller parameters, a collective of their own would cost more than it saves.
inline bool is_worth_sharding(std::int64_t elements, int replicas) {
  return elements >= std::max<std::int64_t>(4096, std::int64_t{64} * replicas);
}

/// NCCL needs equal parts, so the last replica also owns the few elements that are left over. Each part
/// starts at a multiple of 16 bytes.
inline Shard owned_part(std::int64_t elements, int replica, int replicas) {
  const std::int64_t even = replicas == 1 ? elements : elements / replicas / 4 * 4;
  return {even * replica, replica + 1 < replicas ? even : elements - even * replica, elements};
}

}  // namespace tare
