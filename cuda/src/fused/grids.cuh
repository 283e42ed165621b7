// The two ways in which a generated kernel visits its positions: each by itself, or adding them up. Our own
// sums go the same way. The host fills in these structs, and NVRTC compiles the same text, so it includes
// nothing, and needs halves.cuh and lanes.cuh before it.
#pragma once

namespace tare::cuda {

inline constexpr int block_size = 256;

/// A block adds up `block_size / lanes` results at a time, with `lanes` threads for each, over one of `parts`
/// parts of the middle axis of [outer, extent, inner]. The last axis is counted in runs, and each of `inner`
/// is as many results as a run has elements.
struct SumGrid {
  long long outer, extent, inner, parts;
  int lanes;
  double divisor;
  /// With one part, the results. Otherwise the totals of [results, parts], for a second kernel to add.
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

// All but the data-centre GPUs add float64 32 or 64 times more slowly than float32, which is slower than
// their memory. There, the total is two floats: a sum, and its exact rounding errors (Knuth's TwoSum).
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
  float huge = 0;  ///< The terms that might overflow the sum or are not finite, scaled down.
};
#endif

/// `visit(run, nullptr)` does the positions of one run.
template <class Index, class Visit>
__device__ void for_each_position(const FusedArguments& a, Visit visit) {
  const auto runs = static_cast<Index>(a.runs), stride = static_cast<Index>(gridDim.x) * block_size;
#pragma unroll 1
  for (Index i = static_cast<Index>(blockIdx.x) * block_size + threadIdx.x; i < runs; i += stride)
    visit(i, nullptr);
}

/// `visit(run, sums)` adds a run to `side_by_side` accumulators, and `unrolled` runs are in flight at once.
/// `finish(result, total)` gets each total that is complete.
template <class Index, class Accumulator, int side_by_side, int unrolled, class Visit, class Finish>
__device__ void accumulate(const SumGrid& g, Visit visit, Finish finish) {
  using Total = decltype(Accumulator().total());
  const auto extent = static_cast<Index>(g.extent), inner = static_cast<Index>(g.inner);
  const auto results = static_cast<Index>(g.outer) * inner, parts = static_cast<Index>(g.parts);
  // Neighbouring threads take neighbouring elements.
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
