// The host side of accumulate() in grids.cuh: it chooses the grid, and launches the second kernel if one is
// needed.
#pragma once

#include "fused/op.h"
#include "kernels/launch.cuh"

namespace tare::cuda {

/// Adds up each result's partial sums, using `lanes` threads, a power of two no larger than a warp.
template <class Total, class Finish>
__global__ void add_parts(const Total* totals, std::int64_t results, int parts, int lanes, Finish finish) {
  const int lane = static_cast<int>(threadIdx.x) % lanes, per_block = block_size / lanes;
  for (std::int64_t first = std::int64_t{blockIdx.x} * per_block; first < results;
       first += std::int64_t{gridDim.x} * per_block) {
    const std::int64_t result = first + static_cast<int>(threadIdx.x) / lanes;
    Total total{};
    for (int part = lane; result < results && part < parts; part += lanes)
      total = total + totals[result * parts + part];
    for (int bit = 1; bit < lanes; bit *= 2) total = total + from_partner(total, bit);
    if (result < results && lane == 0) finish(result, total);
  }
}

/// Divides a sum among threads. The plan, and so the order of the additions, depends only on the shape and
/// the run width.
class SumPlan {
 public:
  SumPlan(const Summation& sum, int width);

  Grid grid() const;
  template <class Total>
  std::size_t workspace_bytes() const {
    return grid_.parts > 1 ? results_ * grid_.parts * sizeof(Total) : 0;
  }
  SumGrid arguments(const Launch& launch) const {
    SumGrid arguments = grid_;
    arguments.output = grid_.parts > 1 ? launch.workspace : launch.outputs.back();
    return arguments;
  }

  /// Call this after the first kernel. If that kernel left partial sums, this adds them and calls
  /// `finish(result, total)`.
  template <class Total, class Finish>
  void complete(const Launch& launch, Finish finish) const {
    if (grid_.parts == 1) return;
    const int lanes = power_of_two(grid_.parts, warp_size);
    launch_kernel(add_parts<Total, Finish>, grid_for(results_, block_size / lanes), launch,
                  static_cast<const Total*>(launch.workspace), results_, static_cast<int>(grid_.parts), lanes,
                  finish);
  }
  /// Calls complete() for a kernel that used sum_over_positions(), writing to the launch's last output.
  void complete_sum(const Launch& launch, DType dtype) const;

 private:
  SumGrid grid_;
  std::int64_t results_;
};

/// Returns the kernel for a sum or mean of one contiguous floating-point tensor.
std::unique_ptr<Kernel> prepare_sum(const Summation& sum, const Signature& signature);

}  // namespace tare::cuda
