// The CPU kernel for reductions. A long axis is cut into parts whose totals are merged afterwards. That gives
// the threads work, and keeps the rounding error of a sum from growing with its length. The shape alone
// decides the parts, so results do not depend on the number of threads.
#include "common/cpu.h"

#include <Eigen/Core>

#include "reduce/reducers.h"

namespace tare {
namespace {

constexpr std::int64_t part_length = 4096;
constexpr std::int64_t most_partial_totals = 4096;
constexpr std::int64_t column_block = 128;
constexpr std::int64_t lanes = 16;

/// Reduces positions `begin` to `end` of a contiguous row, in independent lanes that the compiler can
/// vectorise.
template <class R, class Stored>
typename R::Total reduce_row(const Stored* row, std::int64_t begin, std::int64_t end) {
  typename R::Total total = R::identity();
  if (end - begin >= lanes) {
    typename R::Total lane[lanes];
    std::fill_n(lane, lanes, R::identity());
    for (; begin + lanes <= end; begin += lanes) {
#pragma GCC unroll 1  // If GCC unrolls this loop, it does not vectorise it.
      for (std::int64_t i = 0; i < lanes; ++i)
        lane[i] = R::merge(lane[i], R::lift(typename R::Input(row[begin + i]), begin + i));
    }
    for (const auto& part : lane) total = R::merge(total, part);
  }
  for (; begin < end; ++begin) total = R::merge(total, R::lift(typename R::Input(row[begin]), begin));
  return total;
}

/// Reduces rows `begin` to `end` of `width` neighbouring columns. The rows are `stride` apart.
template <class R, class Stored>
void reduce_columns(const Stored* __restrict x, std::int64_t stride, std::int64_t begin, std::int64_t end,
                    std::int64_t width, typename R::Total* __restrict totals) {
  std::fill_n(totals, width, R::identity());
  constexpr std::int64_t stretch = 64;  // Subtotals of this many rows limit the rounding error.
  for (; begin < end; begin += stretch) {
    typename R::Total near[column_block];
    std::fill_n(near, width, R::identity());
    for (std::int64_t row = begin; row < std::min(begin + stretch, end); ++row) {
      for (std::int64_t i = 0; i < width; ++i)
        near[i] = R::merge(near[i], R::lift(typename R::Input(x[row * stride + i]), row));
    }
    for (std::int64_t i = 0; i < width; ++i) totals[i] = R::merge(totals[i], near[i]);
  }
}

class ReduceOnCpu final : public Kernel {
 public:
  ReduceOnCpu(Reduce op, const Signature& signature)
      : op_(std::move(op)), dtype_(signature.inputs[0].dtype), results_(op_.result.elements()) {
    parts_ =
        std::max<std::int64_t>(std::min(op_.folded.extent / part_length, most_partial_totals / results_), 1);
    if (parts_ > 1) workspace_bytes = parts_ * results_ * largest_total;
  }

  void run(const Launch& launch) const override {
    with_reducer<Eigen::bfloat16, Eigen::half>(
        op_, dtype_, [&]<class Stored>(auto reducer, Stored) { reduce<Stored>(reducer, launch); });
  }

 private:
  template <class Stored, class R>
  void reduce(const R& reducer, const Launch& launch) const {
    const auto [outer, extent, inner] = op_.folded;
    const auto* x = launch.in<Stored>(0);
    using Result = ResultOf<R, Stored>;
    auto* y = launch.out<Result>();
    auto* partial = static_cast<typename R::Total*>(launch.workspace);  // [results, parts]
    const std::int64_t blocks = ceil_div(inner, column_block);

    const auto run_task = [&](std::int64_t task) {
      const std::int64_t part = task % parts_;
      const std::int64_t column = task / parts_ % blocks * column_block;
      const std::int64_t slab = task / parts_ / blocks;
      const std::int64_t width = std::min(column_block, inner - column);
      const std::int64_t begin = extent * part / parts_;
      const std::int64_t end = extent * (part + 1) / parts_;
      typename R::Total totals[column_block];
      if (inner == 1 || extent == 0) {
        std::fill_n(totals, width, reduce_row<R>(x + slab * extent, begin, end));
      } else {
        reduce_columns<R>(x + slab * extent * inner + column, inner, begin, end, width, totals);
      }
      for (std::int64_t i = 0, result = slab * inner + column; i < width; ++i, ++result) {
        if (parts_ == 1) {
          y[result] = Result(reducer.finish(totals[i]));
        } else {
          partial[result * parts_ + part] = totals[i];
        }
      }
    };
    parallel_for(outer * blocks * parts_, extent / parts_ * std::min(inner, column_block),
                 [&](std::int64_t first, std::int64_t last) {
                   for (std::int64_t task = first; task < last; ++task) run_task(task);
                 });

    for (std::int64_t result = 0; parts_ > 1 && result < results_; ++result) {
      auto* totals = partial + result * parts_;
      for (std::int64_t gap = 1; gap < parts_; gap *= 2) {  // Pairwise.
        for (std::int64_t i = 0; i + gap < parts_; i += 2 * gap)
          totals[i] = R::merge(totals[i], totals[i + gap]);
      }
      y[result] = Result(reducer.finish(totals[0]));
    }
  }

  Reduce op_;
  DType dtype_;
  std::int64_t results_;
  std::int64_t parts_;
};

const KernelFor<Reduce, ReduceOnCpu> reduce_on_cpu(DeviceType::cpu);

}  // namespace
}  // namespace tare
