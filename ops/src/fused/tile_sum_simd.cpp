#include "fused/tile_sum.h"

#include "simd/pack.h"

namespace tare::HWY_NAMESPACE {
namespace {

template <class T>
double sum_of_row(const T* terms, std::int64_t count) {
  constexpr int lanes = 16;
  double total = 0;
  std::int64_t i = 0;
  if (count >= lanes) {
    double lane[lanes] = {};
    for (; i + lanes <= count; i += lanes) {
#pragma GCC unroll 1  // If GCC unrolls this loop, it does not vectorise it.
      for (int k = 0; k < lanes; ++k) lane[k] += terms[i + k];
    }
    for (const double part : lane) total += part;
  }
  for (; i < count; ++i) total += terms[i];
  return total;
}

template <class T>
void add_rows(const T* __restrict terms, std::int64_t count, double* __restrict totals, std::int64_t columns,
              std::int64_t column) {
  for (std::int64_t done = 0; done < count; column = 0) {
    const std::int64_t length = std::min(count - done, columns - column);
    for (std::int64_t i = 0; i < length; ++i) totals[column + i] += terms[done + i];
    done += length;
  }
}

/// Requires `count`, `columns` and `column` to be multiples of `lanes`. Each group's sums stay in registers.
template <std::int64_t lanes, class T>
void add_groups(const T* terms, std::int64_t count, double* totals, std::int64_t columns,
                std::int64_t column) {
  using Doubles = Pack<double>;
  constexpr std::int64_t packs = lanes / Doubles::size;
  for (std::int64_t first = 0; first < std::min(columns, count); first += lanes) {
    Doubles sums[packs];
    std::ranges::fill(sums, 0.0);
    for (std::int64_t at = first; at < count; at += columns) {
      for (std::int64_t i = 0; i < packs; ++i)
        sums[i] = sums[i] + Doubles::load(terms + at + i * Doubles::size);
    }
    for (const Doubles& sum : sums) {
      (Doubles::load(totals + column) + sum).store(totals + column);
      column += Doubles::size;
    }
    if (column == columns) column = 0;
  }
}

/// Short rows are first summed among themselves, so that a large total does not pick up a rounding error from
/// every row.
template <class T>
void add_to_columns(const T* terms, std::int64_t count, double* totals, std::int64_t columns,
                    std::int64_t column) {
  constexpr std::int64_t short_row = 128;
  const std::int64_t sizes = count | columns | column;
  if (sizes % 16 == 0) return add_groups<16>(terms, count, totals, columns, column);
  if (sizes % 8 == 0) return add_groups<8>(terms, count, totals, columns, column);
  if (columns > short_row || count < 4 * columns) return add_rows(terms, count, totals, columns, column);
  double near[short_row];
  std::fill_n(near, columns, 0.0);
  add_rows(terms, count, near, columns, column);
  add_rows(near, columns, totals, columns, 0);
}

}  // namespace

void add_to_totals(DType dtype, const void* terms, std::int64_t count, double* totals, std::int64_t columns,
                   std::int64_t column) {
  with_real_type(dtype, [&]<class T>(T) {
    if (columns == 1) {
      *totals += sum_of_row(static_cast<const T*>(terms), count);
    } else {
      add_to_columns(static_cast<const T*>(terms), count, totals, columns, column);
    }
  });
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(void, add_to_totals,
                   (DType dtype, const void* terms, std::int64_t count, double* totals, std::int64_t columns,
                    std::int64_t column),
                   (dtype, terms, count, totals, columns, column))
}  // namespace tare
