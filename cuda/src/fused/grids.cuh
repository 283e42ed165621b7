// The two ways in which a generated kernel visits its positions. The host fills in these structs, and NVRTC
// compiles the same text, so it includes nothing.
#pragma once

namespace tare::cuda {

inline constexpr int fused_block = 256;

/// A block adds up `fused_block / lanes` results at a time, with `lanes` threads for each, over one of
/// `parts` parts of the middle axis. The totals are [outer * inner, parts]. The last axis is counted
/// in runs, and each of `inner` is as many results as a run has elements.
struct SumGrid {
  long long outer, extent, inner, parts;
  int lanes;
  double* totals;
};

struct FusedArguments {
  void* tensors[32];
  long long runs;
  SumGrid sum;
};

#ifdef TARE_GENERATED_KERNEL

/// `visit(run, totals)` does the positions of one run.
template <class Visit>
__device__ void for_each_position(const FusedArguments& a, Visit visit) {
  const long long stride = static_cast<long long>(gridDim.x) * fused_block;
  for (long long i = static_cast<long long>(blockIdx.x) * fused_block + threadIdx.x; i < a.runs; i += stride)
    visit(i, nullptr);
}

/// `visit` adds to `side_by_side` totals.
template <int side_by_side, class Visit>
__device__ void sum_over_positions(const FusedArguments& a, Visit visit) {
  const SumGrid& g = a.sum;
  const int columns = fused_block / g.lanes;
  // Neighbouring threads take neighbouring elements.
  const int lane = g.inner == 1 ? threadIdx.x % g.lanes : threadIdx.x / columns;
  const int column = g.inner == 1 ? threadIdx.x / g.lanes : threadIdx.x % columns;
  const int lane_stride = g.inner == 1 ? 1 : columns;
  const long long results = g.outer * g.inner;

  for (long long task = blockIdx.x; task < (results + columns - 1) / columns * g.parts; task += gridDim.x) {
    const long long part = task % g.parts;
    const long long result = task / g.parts * columns + column;
    const long long first = result / g.inner * g.extent * g.inner + result % g.inner;
    double totals[side_by_side] = {};
    for (long long row = part * g.lanes + lane; result < results && row < g.extent; row += g.parts * g.lanes)
      visit(first + row * g.inner, totals);
#pragma unroll
    for (int i = 0; i < side_by_side; ++i) {
      const double total =
          merge_lanes<fused_block>(totals[i], g.lanes, lane_stride, [](double x, double y) { return x + y; });
      if (lane == 0 && result < results) g.totals[(result * side_by_side + i) * g.parts + part] = total;
    }
  }
}

#endif

}  // namespace tare::cuda
