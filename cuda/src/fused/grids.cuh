// The two ways in which a generated kernel visits its positions. The host fills in these structs, and NVRTC
// compiles the same text, so it includes nothing.
#pragma once

namespace tare::cuda {

inline constexpr int fused_block = 256;

/// A block adds up `fused_block / lanes` results at a time, with `lanes` threads for each, over one of
/// `parts` parts of the middle axis. The totals are [outer * inner, parts].
struct SumGrid {
  long long outer, extent, inner, parts;
  int lanes;
  double* totals;
};

struct FusedArguments {
  void* tensors[32];
  long long count;
  SumGrid sum;
};

#ifdef TARE_GENERATED_KERNEL

template <class Element>
__device__ void for_each_position(const FusedArguments& a, Element element) {
  const long long stride = static_cast<long long>(gridDim.x) * fused_block;
  for (long long i = static_cast<long long>(blockIdx.x) * fused_block + threadIdx.x; i < a.count; i += stride)
    element(i);
}

template <class Element>
__device__ void sum_over_positions(const FusedArguments& a, Element element) {
  __shared__ double totals[fused_block];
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
    double total = 0;
    for (long long row = part * g.lanes + lane; result < results && row < g.extent;
         row += g.parts * g.lanes) {
      total += element(first + row * g.inner);
    }
    totals[threadIdx.x] = total;
    for (int gap = g.lanes / 2; gap > 0; gap /= 2) {
      __syncthreads();
      if (lane < gap) totals[threadIdx.x] = total += totals[threadIdx.x + gap * lane_stride];
    }
    if (lane == 0 && result < results) g.totals[result * g.parts + part] = total;
    __syncthreads();  // The next task writes the totals again.
  }
}

#endif

}  // namespace tare::cuda
