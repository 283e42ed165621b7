// The two loops that a generated kernel can use: an element-wise loop and a summing loop. The hand-written
// sum kernels use the summing loop too. NVRTC compiles this file, so it cannot include anything. Include
// halves.cuh and lanes.cuh before it.
#pragma once

namespace tare::cuda {

inline constexpr int block_size = 256;

/// Describes a sum over the middle axis of [outer, extent, inner]. That axis is split into `parts`, and each
/// block sums one part. `lanes` threads share each result, so a block computes `block_size / lanes` results
/// at a time. The last axis is counted in runs, so each step along `inner` covers one result for each element
/// of a run.
struct SumGrid {
  long long outer, extent, inner, parts;
  int lanes;
  double divisor;
  /// Receives the results if there is one part. Otherwise it receives partial sums, [results, parts], for a
  /// second kernel to add.
  void* output;
};

struct FusedArguments {
  void* tensors[32];
  long long runs;
  SumGrid sum;
};

/// A thread's running total, as precise as float64.
template <class Term>
struct Sum {
  __device__ void add(Term term) { sum += term; }
  __device__ double total() const { return sum; }

  double sum = 0;
};

// Except on data-centre GPUs, float64 addition is 32 or 64 times slower than float32, and would be the
// bottleneck instead of memory. On those slower GPUs the total is kept as two floats: the sum and its exact
// rounding errors (Knuth's TwoSum).
#if !defined(__CUDA_ARCH__) || (__CUDA_ARCH__ != 800 && __CUDA_ARCH__ != 900 && __CUDA_ARCH__ != 1000)
template <>
struct Sum<float> {
  __device__ void add(float term) {
    const bool is_huge = !(fabsf(term) < 0x1p80F);
    if (is_huge) huge += term * 0x1p-64F;
    const float rest = is_huge ? 0 : term, next = sum + rest, taken = next - sum;
    errors += (sum - (next - taken)) + (rest - taken);
    sum = next;
  }
  __device__ double total() const { return static_cast<double>(sum) + errors + huge * 0x1p64; }

  float sum = 0, errors = 0;
  float huge = 0;  ///< Sums, scaled down, the terms that could overflow `sum` or are not finite.
};
#endif

/// Calls `visit(run, nullptr)` for every run, in a grid-stride loop.
template <class Index, class Visit>
__device__ void for_each_position(const FusedArguments& a, Visit visit) {
  const auto runs = static_cast<Index>(a.runs), stride = static_cast<Index>(gridDim.x) * block_size;
#pragma unroll 1
  for (Index i = static_cast<Index>(blockIdx.x) * block_size + threadIdx.x; i < runs; i += stride)
    visit(i, nullptr);
}

/// Sums over the grid. `visit(run, sums)` must add one run to `side_by_side` accumulators, and the loop is
/// unrolled `unrolled` times. `finish(result, total)` receives each complete total.
template <class Index, class Accumulator, int side_by_side, int unrolled, class Visit, class Finish>
__device__ void accumulate(const SumGrid& g, Visit visit, Finish finish) {
  using Total = decltype(Accumulator().total());
  const auto extent = static_cast<Index>(g.extent), inner = static_cast<Index>(g.inner);
  const auto results = static_cast<Index>(g.outer) * inner, parts = static_cast<Index>(g.parts);
  // Adjacent threads read adjacent elements, so that accesses coalesce.
  const int columns = block_size / g.lanes;
  const int lane = inner == 1 ? threadIdx.x % g.lanes : threadIdx.x / columns;
  const int column = inner == 1 ? threadIdx.x / g.lanes : threadIdx.x % columns;
  const Index part = blockIdx.y;

  for (Index first = static_cast<Index>(blockIdx.x) * columns; first < results;
       first += static_cast<Index>(gridDim.x) * columns) {
    const Index result = first + column;
    const Index start = result < results ? result / inner * extent * inner + result % inner : 0;
    const Index rows = result < results ? extent : 0;
    Accumulator sums[side_by_side];
#pragma unroll unrolled
    for (Index row = part * g.lanes + lane; row < rows; row += parts * g.lanes)
      visit(start + row * inner, sums);
#pragma unroll
    for (int i = 0; i < side_by_side; ++i) {
      const Total total = merge_lanes<block_size>(sums[i].total(), g.lanes, inner == 1 ? 1 : columns,
                                                  [](Total x, Total y) { return x + y; });
      if (lane != 0 || result >= results) continue;
      if (parts == 1) {
        finish(result * side_by_side + i, total);
      } else {
        static_cast<Total*>(g.output)[(result * side_by_side + i) * parts + part] = total;
      }
    }
  }
}

/// Stores a sum or a mean.
template <class Result>
struct StoreSum {
  __device__ void operator()(long long result, double total) const {
    results[result] =
        static_cast<Result>(static_cast<Computed<Result>>(divisor == 1 ? total : total / divisor));
  }

  Result* results;
  double divisor;
};

template <class Index, class Result, int side_by_side, int unrolled = 1, class Visit>
__device__ void sum_over_positions(const SumGrid& g, Visit visit) {
  accumulate<Index, Sum<Computed<Result>>, side_by_side, unrolled>(
      g, visit, StoreSum<Result>{static_cast<Result*>(g.output), g.divisor});
}

}  // namespace tare::cuda
