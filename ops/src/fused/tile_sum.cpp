#include "fused/tile_sum.h"

#include <algorithm>

#include "host/parallel.h"

namespace tare {
namespace {

constexpr std::int64_t task_size = 8192;

}  // namespace

TileSum::TileSum(const Summation& sum, std::span<const TensorSpec> results) : sum_(sum) {
  for (const TensorSpec& result : results) stores_.push_back(tile_store(result.dtype, float64));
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
  for (std::int64_t i = 0; i < count(); ++i) std::fill_n(totals + i * size(), slabs * sum_.inner, 0.0);
  return {(slab * sum_.extent + sum_.extent * part / parts_) * sum_.inner,
          ((slab + slabs - 1) * sum_.extent + sum_.extent * (part + 1) / parts_) * sum_.inner, totals};
}

void TileSum::add(const Task& task, int which, DType dtype, const void* terms, std::int64_t first,
                  std::int64_t count) const {
  const std::int64_t slab = sum_.extent * sum_.inner;
  double* totals = task.totals + which * size() + (first / slab - task.begin / slab) * sum_.inner;
  for (std::int64_t done = 0, within = first % slab; done < count; within = 0, totals += sum_.inner) {
    const std::int64_t length = std::min(count - done, slab - within);
    add_to_totals(dtype, static_cast<const std::byte*>(terms) + done * size_of(dtype), length, totals,
                  sum_.inner, within % sum_.inner);
    done += length;
  }
}

void TileSum::finish(void* workspace, void* const* results) const {
  const std::int64_t inner = sum_.inner;
  parallel_for(count() * sum_.outer, parts_ * inner, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t slab = first; slab < last; ++slab) {
      double* totals = static_cast<double*>(workspace) + slab * parts_ * inner;
      for (std::int64_t gap = 1; gap < parts_; gap *= 2) {  // Pairwise.
        for (std::int64_t part = 0; part + gap < parts_; part += 2 * gap) {
          for (std::int64_t i = part * inner; i < (part + 1) * inner; ++i)
            totals[i] += totals[i + gap * inner];
        }
      }
      for (std::int64_t i = 0; i < inner; ++i) totals[i] /= sum_.divisor;
      const std::int64_t which = slab / sum_.outer;
      stores_[which](results[which], in_order, slab % sum_.outer * inner, inner, totals);
    }
  });
}

}  // namespace tare
