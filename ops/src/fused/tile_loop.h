// Runs a Fused op on the CPU, a tile at a time.
#pragma once

#include "fused/tile_program.h"
#include "fused/tile_sum.h"

namespace tare {

class TileLoop {
 public:
  TileLoop(const Fused& op, const Signature& signature);

  std::size_t workspace_bytes() const { return sum_ ? sum_->workspace_bytes() : 0; }

  /// All positions, on all threads. `tensors` are the inputs, then the outputs.
  void run(void* const* tensors, void* workspace) const;

  /// `count` runs of `length` positions that start `stride` apart.
  struct Runs {
    std::int64_t first, length, count = 1, stride = 0;
  };
  /// On this thread, for an op without sums.
  void run(void* const* tensors, const Runs& runs) const;

 private:
  struct Frame;

  template <class Body>
  void with_frames(void* const* tensors, const Body& body) const;
  /// `following` is where the next range is likely to begin.
  void run_range(Frame& whole, Frame& ragged, std::int64_t begin, std::int64_t end,
                 std::int64_t following) const;
  void run_call(const TileCall& call, Frame& frame, std::int64_t first, std::int64_t count) const;
  void load_periodic(const TileCall& call, Frame& frame, std::int64_t first) const;

  TileProgram whole_, ragged_;
  std::int64_t count_, cost_;
  std::vector<std::int64_t> widths_;  // From one position of a contiguous tensor to the next.
  std::vector<int> streams_;          // The tensors that are contiguous, and too large for the cache.
  std::optional<TileSum> sum_;
};

}  // namespace tare
