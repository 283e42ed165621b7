// Gives blocks offsets in one range, so that no two that are alive at once overlap.
#pragma once

#include <cstddef>
#include <vector>

namespace tare {

struct Tenant {
  std::size_t bytes;
  int first, last;  ///< Times, both included.
};

struct Packing {
  std::vector<std::size_t> offsets = {};
  std::size_t bytes = 0;
  std::size_t least_bytes = 0;  ///< The largest sum that is alive at once, which no packing can beat.
  int fullest = 0;              ///< When that is.
};

Packing pack(const std::vector<Tenant>& tenants);

}  // namespace tare
