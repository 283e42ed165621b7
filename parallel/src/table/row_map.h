#pragma once

#include <cstdint>

#include "base/portable.h"

namespace tare {

/// Which of some parts has each row of a table. Each block of `parts` rows gives every part one, so they are
/// of one size and a stretch of rows is a stretch in each. A hash turns each block, so that no pattern in the
/// ids that are used, such as all being even, burdens one part.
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
