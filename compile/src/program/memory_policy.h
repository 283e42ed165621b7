// How a program gives time for memory.
#pragma once

namespace tare {

struct MemoryPolicy {
  friend bool operator==(const MemoryPolicy&, const MemoryPolicy&) = default;

  /// Recomputing and offloading aim at this share of the bytes that are otherwise alive at once, to the power
  /// of `tightness`. A fixed scale gives replicas, and searches under different limits, the same candidates.
  static constexpr double notch = 0.97;
  static constexpr int most_tightness = 160;

  bool small_workspaces = false;
  bool recomputes = false;
  bool offloads = false;
  int tightness = 0;
  bool tiles = false;          ///< The largest tensors are cut into some, which are recomputed one by one.
  bool small_chunks = false;   ///< A GPU takes logits in chunks as small as the CPU's, which is slow.
  bool early_updates = false;  ///< Each parameter is updated as soon as its gradient is complete.
};

}  // namespace tare
