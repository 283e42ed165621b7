// The memory plan: the offset in the arena of each temporary and workspace of a program.
#pragma once

#include "program/program.h"

namespace tare {

struct ArenaLayout {
  /// The part of the arena that is on one device, or in the pinned host memory for one device.
  struct Region {
    Device device;
    bool is_pinned;
    std::size_t bytes, least_bytes;
    int fullest;  ///< The instruction at the peak, where least_bytes are alive.
    std::shared_ptr<const std::vector<memory::Owner>> at_fullest;

    bool holds(const Buffer& buffer) const {
      return buffer.is_temporary() && buffer.device == device && buffer.is_pinned == is_pinned;
    }
  };

  /// Adds a buffer to `program` for each workspace.
  explicit ArenaLayout(Program& program);

  /// Returns null if the program needs no memory in that region.
  const Region* region(Device device, bool is_pinned = false) const;

  std::vector<Region> regions;
  std::vector<int> workspaces;  ///< The workspace buffer of each instruction, or -1.
  // For each buffer.
  std::vector<Lifetime> lives;
  std::vector<std::size_t> offsets;
};

}  // namespace tare
