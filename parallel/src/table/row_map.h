#pragma once

#include <cstdint>

#include "base/portable.h"

namespace tare {

/// Assigns the rows of a table to `parts` parts. Each block of `parts` consecutive rows gives one row to
/// every part. So the parts have equal sizes, and a range of rows maps to a range in each part. A hash
/// rotates the assignment within each block, so that a pattern in the ids, such as all being even, does not
/// overload one part.
struct RowMap {
  std::int64_t rows, parts;

  TARE_PORTABLE std::int64_t part_rows() const { return (rows + parts - 1) / parts; }
  TARE_PORTABLE std::int64_t place(std::int64_t row) const { return row / parts; }
  TARE_PORTABLE std::int64_t owner(std::int64_t row) const {
    auto bits = static_cast<std::uint64_t>(place(row));  // The finaliser of SplitMix64.
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
    return (row % parts + static_cast<std::int64_t>(bits >> 33U)) % parts;
  }
};

}  // namespace tare
