// A Fused op is one generated kernel. If it closes with a sum, that leaves a few totals for each result,
// which a second, fixed kernel adds in order.
#include <bit>

#include "common/checks.h"
#include "fused/grids.cuh"
#include "fused/source.h"
#include "kernels/launch.cuh"
#include "libraries/nvrtc.h"
#include "runtime/parallel.h"

namespace tare::cuda {
namespace {

static_assert(sizeof(FusedArguments::tensors) == Fused::most_operands * sizeof(void*));

/// With `lanes` threads, a power of two within a warp, for each result.
template <class T>
__global__ void finish_sums(const double* totals, std::int64_t results, std::int64_t parts, int lanes,
                            double divisor, T* y) {
  const std::int64_t tasks =
      (results * lanes + warp_size - 1) / warp_size * warp_size;  // Whole warps shuffle.
  for (auto i = first_task(); i < tasks; i += task_stride()) {
    const std::int64_t result = i / lanes;
    double total = 0;
    for (std::int64_t part = i % lanes; result < results && part < parts; part += lanes)
      total += totals[result * parts + part];
    for (int gap = lanes / 2; gap > 0; gap /= 2) total += __shfl_xor_sync(0xFFFFFFFFU, total, gap);
    if (result < results && i % lanes == 0) y[result] = static_cast<T>(total / divisor);
  }
}

int power_of_two(std::int64_t wanted, int most) {
  return static_cast<int>(std::min<std::uint64_t>(std::bit_ceil<std::uint64_t>(wanted), most));
}

/// It depends on the shape alone, and so does the result.
SumGrid grid_for_sum(Summation sum, int width) {
  (sum.inner > 1 ? sum.inner : sum.extent) /= width;
  constexpr std::int64_t enough_blocks = 1024;
  const int lanes = power_of_two(sum.extent, fused_block / power_of_two(sum.inner, warp_size));
  const std::int64_t blocks = ceil_div(sum.outer * sum.inner, fused_block / lanes);
  const std::int64_t parts =
      std::max<std::int64_t>(std::min(enough_blocks / blocks, sum.extent / (4 * lanes)), 1);
  return {sum.outer, sum.extent, sum.inner, parts, lanes, nullptr};
}

class FusedOnGpu final : public Kernel {
 public:
  FusedOnGpu(const Fused& op, const Signature& signature)
      : kernel_(GeneratedKernel::of(fused_source(op, signature), "fused", Gpu::of(signature.device))),
        sum_(op.sum),
        sum_type_(op.outputs.back().dtype) {
    const int width = run_width(op, signature);
    arguments_.runs = op.count / width;
    blocks_ = grid_for(arguments_.runs, fused_block).blocks.x;
    if (!sum_) return;
    const SumGrid& grid = arguments_.sum = grid_for_sum(*sum_, width);
    blocks_ = grid_for(ceil_div(grid.outer * grid.inner, fused_block / grid.lanes) * grid.parts, 1).blocks.x;
    workspace_bytes = sum_->outer * sum_->inner * grid.parts * sizeof(double);
  }

  void run(const Launch& launch) const override {
    FusedArguments a = arguments_;
    std::copy(launch.outputs.begin(), launch.outputs.end(),
              std::copy(launch.inputs.begin(), launch.inputs.end(), a.tensors));
    a.sum.totals = static_cast<double*>(launch.workspace);
    kernel_->launch(blocks_, fused_block, &a, launch.stream);
    if (!sum_) return;
    const std::int64_t results = sum_->outer * sum_->inner;
    const int lanes = power_of_two(a.sum.parts, warp_size);
    with_real_type(sum_type_, [&]<class T>(T) {
      launch_kernel(finish_sums<T>, grid_for(results * lanes), launch, a.sum.totals, results, a.sum.parts,
                    lanes, sum_->divisor, static_cast<T*>(launch.outputs.back()));
    });
  }

 private:
  std::shared_ptr<const GeneratedKernel> kernel_;
  std::optional<Summation> sum_;
  DType sum_type_;
  FusedArguments arguments_{};
  unsigned blocks_;
};

const KernelFor<Fused, FusedOnGpu> registration(DeviceType::cuda, {.cached = true});

}  // namespace
}  // namespace tare::cuda
