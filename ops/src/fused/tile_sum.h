// The sum that closes a Fused op on the CPU. Its work is cut into tasks by the shape alone, so the result
// does not depend on threads. Tasks add to float64 totals of [outer, parts, inner], in the workspace.
#pragma once

#include "fused/op.h"

namespace tare {

class TileSum {
 public:
  explicit TileSum(const Summation& sum);

  struct Task {
    std::int64_t begin, end;  ///< Positions.
    double* totals;           ///< Those of its first slab.
  };

  std::size_t workspace_bytes() const { return sum_.outer * parts_ * sum_.inner * sizeof(double); }
  std::int64_t tasks() const;
  /// Clears its totals.
  Task start(std::int64_t task, void* workspace) const;
  void add(const Task& task, DType dtype, const void* terms, std::int64_t first, std::int64_t count) const;
  void finish(const void* workspace, DType dtype, void* result) const;

 private:
  Summation sum_;
  std::int64_t parts_, slabs_per_task_;
};

}  // namespace tare
