// Assigns offsets to blocks of memory, so that blocks that are alive at the same time never overlap.
#pragma once

#include <cstddef>
#include <vector>

namespace tare {

struct LiveBlock {
  std::size_t bytes;
  int first, last;  ///< The first and the last time at which the block is alive.
};

struct Packing {
  std::vector<std::size_t> offsets = {};
  std::size_t bytes = 0;
  std::size_t least_bytes = 0;  ///< The largest total alive at once, which is a lower bound on `bytes`.
  int fullest = 0;              ///< The time at which least_bytes are alive.
};

Packing pack(const std::vector<LiveBlock>& blocks);

}  // namespace tare
