// Cumulative sums, and all reductions except floating-point sums, which are in sum.cu.
//
// Several threads, called lanes, share each result and merge their values in a tree. When there are too few
// results to fill the GPU, the reduced axis is also split into parts, and a second launch merges their
// totals. There are no atomics, so results are deterministic.
#include "dispatch/registry.h"
#include "fused/addressing.h"
#include "kernels/sum.cuh"
#include "reduce/cumsum.h"
#include "reduce/reducers.h"

namespace tare::cuda {
namespace {

struct Pass {
  std::int64_t results, extent, inner;
  int lanes;
  int parts;          // If above 1, the output is partial totals of shape [results, parts].
  bool reads_totals;  // The input is an earlier pass's partial totals.
  bool by_runs;
};

template <class R, class Stored>
__global__ void reduce(R reducer, Pass pass, const void* input, void* output) {
  using Total = typename R::Total;
  using Result = ResultOf<R, Stored>;
  constexpr int width = run_width_of<Stored>;
  const auto* x = static_cast<const Stored*>(input);

  // Neighbouring threads read neighbouring memory: along the axis if it is the last one, else across results.
  const int thread = static_cast<int>(threadIdx.x);
  const int per_block = block_size / pass.lanes;
  const int lane = pass.inner == 1 ? thread % pass.lanes : thread / per_block;
  const int place = pass.inner == 1 ? thread / pass.lanes : thread % per_block;
  const int to_next_lane = pass.inner == 1 ? 1 : per_block;
  const std::int64_t length = pass.by_runs ? pass.extent / width : pass.extent;
  const std::int64_t begin = length * blockIdx.y / pass.parts;
  const std::int64_t end = length * (blockIdx.y + 1) / pass.parts;

  for (std::int64_t first = std::int64_t{blockIdx.x} * per_block; first < pass.results;
       first += std::int64_t{gridDim.x} * per_block) {
    const std::int64_t result = first + place;
    const std::int64_t start = result / pass.inner * pass.extent * pass.inner + result % pass.inner;
    Total total = R::identity();
    for (std::int64_t i = begin + lane; result < pass.results && i < end; i += pass.lanes) {
      if (pass.by_runs) {
        const auto run = load_run<width>(x + start + i * width);
#pragma unroll
        for (int k = 0; k < width; ++k) total = R::merge(total, R::lift(run[k], i * width + k));
        continue;
      }
      const std::int64_t at = start + i * pass.inner;
      total = R::merge(total, pass.reads_totals ? static_cast<const Total*>(input)[at]
                                                : R::lift(load_run<1>(x + at)[0], i));
    }
    total = merge_lanes<block_size>(total, pass.lanes, to_next_lane,
                                    [](Total a, Total b) { return R::merge(a, b); });
    if (lane > 0 || result >= pass.results) continue;
    if (pass.parts > 1) {
      static_cast<Total*>(output)[result * pass.parts + blockIdx.y] = total;
    } else {
      static_cast<Result*>(output)[result] = static_cast<Result>(reducer.finish(total));
    }
  }
}

Pass plan_pass(std::int64_t results, std::int64_t extent, std::int64_t inner) {
  constexpr std::int64_t per_thread = 4;
  const std::uint64_t across = std::bit_ceil<std::uint64_t>(std::min<std::int64_t>(inner, warp_size));
  const auto lanes =
      std::min<std::uint64_t>(std::bit_ceil<std::uint64_t>(extent / per_thread), block_size / across);
  return {results, extent, inner, static_cast<int>(lanes), 1, false, false};
}

Grid grid_of(const Pass& pass) {
  Grid grid = grid_for(pass.results, block_size / pass.lanes);
  grid.blocks.y = pass.parts;
  return grid;
}

class ReduceOnGpu final : public Kernel {
 public:
  ReduceOnGpu(Reduce op, const Signature& signature)
      : op_(std::move(op)),
        dtype_(signature.inputs[0].dtype),
        first_(plan_pass(op_.result.elements(), op_.folded.extent, op_.folded.inner)) {
    first_.by_runs = first_.inner == 1 && has_whole_runs(first_.extent, full_width(dtype_), signature.inputs);
    constexpr std::int64_t blocks_wanted = 1024;
    constexpr std::int64_t least_per_thread = 16;
    const std::int64_t parts =
        std::min(blocks_wanted / grid_of(first_).blocks.x, first_.extent / first_.lanes / least_per_thread);
    if (parts <= 1) return;
    first_.parts = static_cast<int>(parts);
    second_ = plan_pass(first_.results, parts, 1);
    second_.reads_totals = true;
    workspace_bytes = first_.results * parts * largest_total;
  }

  void run(const Launch& launch) const override {
    with_reducer<BFloat16, Float16>(
        op_, dtype_, [&]<class Stored>(auto reducer, Stored) { queue<Stored>(launch, reducer); });
  }

 private:
  template <class Stored, class R>
  void queue(const Launch& launch, R reducer) const {
    const bool twice = first_.parts > 1;
    launch_kernel(reduce<R, Stored>, grid_of(first_), launch, reducer, first_, launch.inputs[0],
                  twice ? launch.workspace : launch.outputs[0]);
    if (twice)
      launch_kernel(reduce<R, Stored>, grid_of(second_), launch, reducer, second_, launch.workspace,
                    launch.outputs[0]);
  }

  Reduce op_;
  DType dtype_;
  Pass first_, second_{};
};

std::unique_ptr<Kernel> prepare_reduce(const Op& op, const Signature& signature) {
  const auto& reduction = static_cast<const Reduce&>(op);
  if (const auto sum = reduction.summation(); sum && is_floating(signature.inputs[0].dtype))
    return prepare_sum(*sum, signature);
  return std::make_unique<ReduceOnGpu>(reduction, signature);
}

// Cumulative sums. Each thread scans `stretch` elements of one column, starting from the total of all earlier
// stretches. Those totals are themselves a cumulative sum, over an axis that is `stretch` times shorter.
constexpr std::int64_t stretch = 32;

TARE_PORTABLE Folded stretches_of(Folded all) {
  return {all.outer, (all.extent + stretch - 1) / stretch, all.inner};
}
TARE_PORTABLE std::int64_t size_of_all(Folded all) { return all.outer * all.extent * all.inner; }

/// If `y` is null, writes each stretch's total to `totals`. Otherwise reads cumulative `totals` and writes
/// the result to `y`, which may alias `x`.
template <class T>
__global__ void walk_stretches(Folded all, const T* x, Wide<T>* totals, T* y) {
  const Folded parts = stretches_of(all);
  for (auto task = first_task(); task < size_of_all(parts); task += task_stride()) {
    const std::int64_t part = task / all.inner % parts.extent;
    std::int64_t at =
        (task / all.inner / parts.extent * all.extent + part * stretch) * all.inner + task % all.inner;
    Wide<T> total = y != nullptr && part > 0 ? totals[task - all.inner] : 0;
    for (std::int64_t i = 0; i < stretch && part * stretch + i < all.extent; ++i, at += all.inner) {
      total += x[at];
      if (y != nullptr) y[at] = static_cast<T>(total);
    }
    if (y == nullptr) totals[task] = total;
  }
}

class CumsumOnGpu final : public Kernel {
 public:
  CumsumOnGpu(const Cumsum& op, const Signature& signature)
      : folded_(op.folded(signature)), dtype_(signature.inputs[0].dtype) {
    for (Folded level = stretches_of(folded_); level.extent > 1; level = stretches_of(level))
      workspace_bytes += size_of_all(level) * sizeof(double);
  }

  void run(const Launch& launch) const override {
    with_compute_type(dtype_, [&]<class T>(T) {
      scan(launch, folded_, launch.in<T>(0), static_cast<Wide<T>*>(launch.workspace), launch.out<T>());
    });
  }

 private:
  template <class T>
  static void scan(const Launch& launch, Folded all, const T* x, Wide<T>* totals, T* y) {
    const Folded parts = stretches_of(all);
    const Grid grid = grid_for(size_of_all(parts));
    if (parts.extent > 1) {
      launch_kernel(walk_stretches<T>, grid, launch, all, x, totals, static_cast<T*>(nullptr));
      scan<Wide<T>>(launch, parts, totals, totals + size_of_all(parts), totals);
    }
    launch_kernel(walk_stretches<T>, grid, launch, all, x, parts.extent > 1 ? totals : nullptr, y);
  }

  Folded folded_;
  DType dtype_;
};

const KernelFor<Cumsum, CumsumOnGpu> cumsum_registration(DeviceType::cuda, {.widen = Widen::all});
const KernelRegistration registration(typeid(Reduce), DeviceType::cuda, prepare_reduce);

}  // namespace
}  // namespace tare::cuda
