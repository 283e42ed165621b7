#include "fused/tile_sum.h"

#include <algorithm>

#include "common/checks.h"
#include "host/parallel.h"

namespace tare {
namespace {

constexpr std::int64_t task_size = 8192;

template <class T>
double sum_of_row(const T* terms, std::int64_t count) {
  constexpr int lanes = 16;
  double total = 0;
  std::int64_t i = 0;
  if (count >= lanes) {
    double lane[lanes] = {};
    for (; i + lanes <= count; i += lanes) {
#pragma GCC unroll 1  // Unrolled first, the loop is no longer vectorised.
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

/// Short rows are first added among themselves, or a total would gather a rounding error from each.
template <class T>
void add_to_columns(const T* terms, std::int64_t count, double* totals, std::int64_t columns,
                    std::int64_t column) {
  constexpr std::int64_t short_row = 128;
  constexpr std::int64_t lanes = 16;
  if (columns <= short_row && columns % lanes == 0 && column == 0 && count % columns == 0) {
    for (std::int64_t first = 0; first < columns; first += lanes) {
      double lane[lanes] = {};  // These stay in registers.
      for (const T* row = terms + first; row < terms + count; row += columns) {
#pragma GCC unroll 1
        for (int k = 0; k < lanes; ++k) lane[k] += row[k];
      }
      for (int k = 0; k < lanes; ++k) totals[first + k] += lane[k];
    }
    return;
  }
  if (columns > short_row || count < 4 * columns) return add_rows(terms, count, totals, columns, column);
  double near[short_row];
  std::fill_n(near, columns, 0.0);
  add_rows(terms, count, near, columns, column);
  add_rows(near, columns, totals, columns, 0);
}

double pairwise_sum(const double* terms, std::int64_t count, std::int64_t stride) {
  if (count == 1) return *terms;
  return pairwise_sum(terms, count / 2, stride) +
         pairwise_sum(terms + count / 2 * stride, count - count / 2, stride);
}

}  // namespace

TileSum::TileSum(const Summation& sum) : sum_(sum) {
  constexpr std::int64_t least_tasks = 16;
  constexpr std::int64_t most_totals = 4096;
  const std::int64_t slab = sum.extent * sum.inner;
  const std::int64_t most_parts = std::max(most_totals / (sum.outer * sum.inner), least_tasks / sum.outer);
  parts_ = std::max<std::int64_t>(std::min({slab / task_size, sum.extent / 8, most_parts}), 1);
  slabs_per_task_ = std::max<std::int64_t>(task_size / slab, 1);
}

std::int64_t TileSum::tasks() const { return ceil_div(sum_.outer, slabs_per_task_) * parts_; }

TileSum::Task TileSum::start(std::int64_t task, void* workspace) const {
  const std::int64_t part = task % parts_;
  const std::int64_t slab = task / parts_ * slabs_per_task_;
  const std::int64_t slabs = std::min(slabs_per_task_, sum_.outer - slab);  // 1 if there are several parts.
  double* totals = static_cast<double*>(workspace) + (slab * parts_ + part) * sum_.inner;
  std::fill_n(totals, slabs * sum_.inner, 0.0);
  return {(slab * sum_.extent + sum_.extent * part / parts_) * sum_.inner,
          ((slab + slabs - 1) * sum_.extent + sum_.extent * (part + 1) / parts_) * sum_.inner, totals};
}

void TileSum::add(const Task& task, DType dtype, const void* terms, std::int64_t first,
                  std::int64_t count) const {
  const std::int64_t slab = sum_.extent * sum_.inner;
  double* totals = task.totals + (first / slab - task.begin / slab) * sum_.inner;
  with_real_type(dtype, [&]<class T>(T) {
    for (std::int64_t done = 0, within = first % slab; done < count; within = 0, totals += sum_.inner) {
      const std::int64_t length = std::min(count - done, slab - within);
      if (sum_.inner == 1) {
        *totals += sum_of_row(static_cast<const T*>(terms) + done, length);
      } else {
        add_to_columns(static_cast<const T*>(terms) + done, length, totals, sum_.inner, within % sum_.inner);
      }
      done += length;
    }
  });
}

void TileSum::finish(const void* workspace, DType dtype, void* result) const {
  with_real_type(dtype, [&]<class T>(T) {
    parallel_for(sum_.outer, parts_ * sum_.inner, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t slab = first; slab < last; ++slab) {
        const double* totals = static_cast<const double*>(workspace) + slab * parts_ * sum_.inner;
        for (std::int64_t column = 0; column < sum_.inner; ++column) {
          const double total = pairwise_sum(totals + column, parts_, sum_.inner);
          static_cast<T*>(result)[slab * sum_.inner + column] = static_cast<T>(total / sum_.divisor);
        }
      }
    });
  });
}

}  // namespace tare
