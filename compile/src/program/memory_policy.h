// The settings with which the compiler trades time for memory.
#pragma once

namespace tare {

struct MemoryPolicy {
  friend bool operator==(const MemoryPolicy&, const MemoryPolicy&) = default;

  /// Recomputing and offloading aim for a peak of pow(notch, tightness) times the program's normal peak. With
  /// a fixed scale, all replicas and all memory limits choose among the same candidate programs.
  static constexpr double notch = 0.97;
  static constexpr int most_tightness = 160;

  bool small_workspaces = false;
  bool recomputes = false;
  bool offloads = false;
  int tightness = 0;
  bool tiles = false;          ///< Splits the largest tensors into tiles, which are recomputed one by one.
  bool small_chunks = false;   ///< Makes a GPU process logits in chunks of as few as 128 rows, which is slow.
  bool early_updates = false;  ///< Each parameter is updated as soon as its gradient is complete.
};

}  // namespace tare
