// The sums of a Fused op on the CPU. Their work is cut into tasks by the shape alone, so the results do not
// depend on threads. Tasks add to float64 totals of [sums, outer, parts, inner], in the workspace.
#pragma once

#include "elementwise/tiles.h"
#include "fused/op.h"

namespace tare {

class TileSum {
 public:
  TileSum(const Summation& sum, std::span<const TensorSpec> results);

  struct Task {
    std::int64_t begin, end;  ///< Positions.
    double* totals;           ///< Those of its first slab, in the first sum.
  };

  std::int64_t count() const { return std::ssize(stores_); }
  std::size_t workspace_bytes() const { return count() * size() * sizeof(double); }
  std::int64_t tasks() const;
  /// Clears its totals.
  Task start(std::int64_t task, void* workspace) const;
  void add(const Task& task, int which, DType dtype, const void* terms, std::int64_t first,
           std::int64_t count) const;
  void finish(void* workspace, void* const* results) const;

 private:
  /// Of the totals of one sum.
  std::int64_t size() const { return sum_.outer * parts_ * sum_.inner; }

  Summation sum_;
  std::int64_t parts_, slabs_per_task_;
  std::vector<TileCopy> stores_;
};

/// Adds `count` terms to the totals of their columns. The first term is in `column`.
void add_to_totals(DType dtype, const void* terms, std::int64_t count, double* totals, std::int64_t columns,
                   std::int64_t column);

}  // namespace tare
