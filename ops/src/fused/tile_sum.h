// The sums of a Fused op on the CPU. The shape alone decides how the work is divided into tasks, so the
// results do not depend on the number of threads. Tasks add to float64 totals of [sums, outer, parts, inner]
// in the workspace. A slab is the data for one index of `outer`.
#pragma once

#include "elementwise/tiles.h"
#include "fused/op.h"

namespace tare {

class TileSum {
 public:
  TileSum(const Summation& sum, std::span<const TensorSpec> results);

  struct Task {
    std::int64_t begin, end;  ///< The range of positions.
    double* totals;           ///< The first sum's totals for the task's first slab.
  };

  std::int64_t count() const { return std::ssize(stores_); }
  std::size_t workspace_bytes() const { return count() * size() * sizeof(double); }
  std::int64_t tasks() const;
  /// Zeroes the task's totals, and returns its description.
  Task start(std::int64_t task, void* workspace) const;
  void add(const Task& task, int which, DType dtype, const void* terms, std::int64_t first,
           std::int64_t count) const;
  void finish(void* workspace, void* const* results) const;

 private:
  /// Returns the number of totals for one sum.
  std::int64_t size() const { return sum_.outer * parts_ * sum_.inner; }

  Summation sum_;
  std::int64_t parts_, slabs_per_task_;
  std::vector<TileCopy> stores_;
};

/// Adds `count` terms to the totals of their columns. The first term is in `column`.
void add_to_totals(DType dtype, const void* terms, std::int64_t count, double* totals, std::int64_t columns,
                   std::int64_t column);

}  // namespace tare
