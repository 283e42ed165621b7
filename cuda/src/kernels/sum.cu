// Floating-point sums and means.
#include "kernels/sum.cuh"

#include "fused/addressing.h"

namespace tare::cuda {
namespace {

/// `side_by_side` is the width of a run for sums of columns, and 1 for sums of rows.
template <class Stored, class Index, int width, int side_by_side>
__global__ void __launch_bounds__(block_size) sum(const __grid_constant__ SumGrid grid, const Stored* x) {
  sum_over_positions<Index, Stored, side_by_side, 4>(grid, [&](Index run, auto* sums) {
    const auto terms = load_run<width>(x + run * width);
#pragma unroll
    for (int k = 0; k < width; ++k) sums[k % side_by_side].add(terms[k]);
  });
}

class SumOnGpu final : public Kernel {
 public:
  SumOnGpu(const Summation& summation, const Signature& signature)
      : dtype_(signature.inputs[0].dtype),
        sums_columns_(summation.inner > 1),
        addressing_{fits_32_bits(signature),
                    has_whole_runs(sums_columns_ ? summation.inner : summation.extent, full_width(dtype_),
                                   signature.inputs)},
        plan_(summation, addressing_.width(full_width(dtype_))) {
    workspace_bytes = plan_.workspace_bytes<double>();
  }

  void run(const Launch& launch) const override {
    with_stored_real(dtype_, [&]<class Stored>(Stored) {
      addressing_.apply<run_width_of<Stored>>([&]<class Index, int width>(Addressing<Index, width>) {
        launch_kernel(sums_columns_ ? sum<Stored, Index, width, width> : sum<Stored, Index, width, 1>,
                      plan_.grid(), launch, plan_.arguments(launch), launch.in<Stored>(0));
      });
    });
    plan_.complete_sum(launch, dtype_);
  }

 private:
  DType dtype_;
  bool sums_columns_;
  AddressingChoice addressing_;
  SumPlan plan_;
};

}  // namespace

SumPlan::SumPlan(const Summation& sum, int width)
    : grid_{sum.outer, sum.extent, sum.inner, 1, 1, sum.divisor, nullptr}, results_(sum.outer * sum.inner) {
  (sum.inner > 1 ? grid_.inner : grid_.extent) /= width;
  // Eight adjacent runs fill a cache line. A short axis gets more lanes, which avoids the second kernel.
  constexpr int line = 8, per_thread = 4, most_per_thread = 16, short_axis = 512, enough_blocks = 1024;
  const int columns = power_of_two(grid_.inner, grid_.extent <= short_axis ? line : warp_size);
  grid_.lanes = power_of_two(
      std::max<std::int64_t>(grid_.extent / per_thread, std::min<std::int64_t>(grid_.extent, line)),
      block_size / columns);
  if (const std::int64_t each = grid_.extent / grid_.lanes; each > most_per_thread)
    grid_.parts = std::clamp<std::int64_t>(enough_blocks / grid().blocks.x, 1, each / per_thread);
}

Grid SumPlan::grid() const {
  Grid grid = grid_for(grid_.outer * grid_.inner, block_size / grid_.lanes);
  grid.blocks.y = static_cast<unsigned>(grid_.parts);
  return grid;
}

void SumPlan::complete_sum(const Launch& launch, DType dtype) const {
  with_stored_real(dtype, [&]<class Stored>(Stored) {
    complete<double>(launch, StoreSum<Stored>{static_cast<Stored*>(launch.outputs.back()), grid_.divisor});
  });
}

std::unique_ptr<Kernel> prepare_sum(const Summation& sum, const Signature& signature) {
  return std::make_unique<SumOnGpu>(sum, signature);
}

}  // namespace tare::cuda
