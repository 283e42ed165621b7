// Adding rows of values into a table without atomics, whose order would change the result from run to run.
// The rows are sorted by where they go, so that those with one destination make a segment, and each segment
// is summed in that order.
#pragma once

#include "common/checks.h"
#include "fused/addressing.h"
#include "kernels/launch.cuh"

namespace tare::cuda {

class SegmentSums {
 public:
  /// From values of [outer, count, inner] into a table of [outer, extent, inner], where `count` fits an int.
  /// `operands` are those two. Without `adds`, the last row of each segment replaces the table's.
  SegmentSums(const Folded& table, std::int64_t count, const Specs& operands, bool adds);

  std::size_t workspace_bytes() const;

  struct Operands {
    const std::int64_t* keys;   ///< The entry for each row of values. One outside the table skips the row.
    const std::int64_t* order;  ///< Their stable argsort.
    const void* values;
    void* table;
    void* workspace;
    /// If not null, a segment goes to the entry of its first place in the order, in a table of `count`
    /// entries. That place here gets its key, and the others get -1.
    std::int64_t* merged_keys = nullptr;
  };
  void run(const Launch& launch, const Operands& operands) const;

 private:
  Folded table_;
  std::int64_t count_;
  DType dtype_;
  bool adds_;
  AddressingChoice addressing_;
};

/// Calls `f(Stored{})` for a floating-point type, and for int64.
template <class F>
void with_stored_number(DType dtype, F f) {
  is_floating(dtype) ? with_stored_real(dtype, f) : f(std::int64_t{});
}

}  // namespace tare::cuda
