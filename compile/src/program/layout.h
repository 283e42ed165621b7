// Where a program's temporaries and workspaces lie in the arena.
#pragma once

#include "program/program.h"

namespace tare {

struct Layout {
  struct Region {
    Device device;
    bool is_pinned;
    std::size_t bytes, least_bytes;
    int fullest;  ///< The instruction at which least_bytes are alive.
    std::shared_ptr<const std::vector<memory::Owner>> at_fullest;

    bool holds(const Buffer& buffer) const {
      return buffer.is_temporary() && buffer.device == device && buffer.is_pinned == is_pinned;
    }
  };

  /// Adds a buffer to `program` for each workspace.
  explicit Layout(Program& program);

  /// Null if the program needs none there.
  const Region* region(Device device, bool is_pinned = false) const;

  std::vector<Region> regions;
  std::vector<int> workspaces;  ///< For each instruction: a buffer, or -1.
  // For each buffer.
  std::vector<Lifetime> lives;
  std::vector<std::size_t> offsets;
};

}  // namespace tare
