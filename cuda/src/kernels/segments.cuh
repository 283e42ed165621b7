// Adds rows of values into a table deterministically, without atomics. The rows are sorted by destination.
// Rows with the same destination form a segment, which is summed in sorted order.
#pragma once

#include "common/checks.h"
#include "fused/addressing.h"
#include "kernels/launch.cuh"

namespace tare::cuda {

class SegmentSums {
 public:
  /// Prepares to add values of shape [outer, count, inner] into a table of shape [outer, extent, inner].
  /// `count` must fit in an int. `operands` are the specs of the table and the values. If `adds` is false,
  /// the last row of each segment overwrites the table's row instead.
  SegmentSums(const Folded& table, std::int64_t count, const Specs& operands, bool adds);

  std::size_t workspace_bytes() const;

  struct Operands {
    /// The destination of each row of values. A row whose key is out of range is skipped.
    const std::int64_t* keys;
    const std::int64_t* order;  ///< The stable argsort of `keys`.
    const void* values;
    void* table;
    void* workspace;
    /// If not null, the table has `count` entries, and each segment is written to the entry for its first
    /// place in the sorted order. This array then receives the segment's key at that place, and -1 at all
    /// other places.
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
