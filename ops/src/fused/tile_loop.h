// Runs a Fused op on the CPU, a tile at a time.
#pragma once

#include "fused/tile_program.h"
#include "fused/tile_sum.h"

namespace tare {

class TileLoop {
 public:
  TileLoop(const Fused& op, const Signature& signature);

  std::size_t workspace_bytes() const { return sum_ ? sum_->workspace_bytes() : 0; }

  /// Computes all positions, on all threads. `tensors` holds the inputs, then the outputs.
  void run(void* const* tensors, void* workspace) const;

  /// `count` runs of `length` positions that start `stride` apart.
  struct Runs {
    std::int64_t first, length, count = 1, stride = 0;
  };
  /// Computes only `runs`, on the calling thread. The op must have no sums.
  void run(void* const* tensors, const Runs& runs) const;

 private:
  struct Frame;

  template <class Body>
  void with_frames(void* const* tensors, const Body& body) const;
  /// Computes positions `begin` to `end`. `following` is where the next range probably begins, for
  /// prefetching.
  void run_range(Frame& whole, Frame& ragged, std::int64_t begin, std::int64_t end,
                 std::int64_t following) const;
  void run_call(const TileCall& call, Frame& frame, std::int64_t first, std::int64_t count) const;
  void load_periodic(const TileCall& call, Frame& frame, std::int64_t first) const;

  // `whole_` handles multiples of tile_step elements, and `ragged_` handles the remainder.
  TileProgram whole_, ragged_;
  std::int64_t count_, cost_;
  std::vector<std::int64_t> widths_;  // Each tensor's element size in bytes, or 0 for a sum.
  std::vector<int> streams_;          // The contiguous tensors that are too large for the cache.
  std::optional<TileSum> sum_;
};

}  // namespace tare
