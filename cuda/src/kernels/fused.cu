// Runs a Fused op as one generated kernel. If the op ends with a long sum, a second, precompiled kernel adds
// the partial sums.
#include "fused/source.h"
#include "kernels/sum.cuh"
#include "libraries/nvrtc.h"

namespace tare::cuda {
namespace {

static_assert(sizeof(FusedArguments::tensors) == Fused::most_operands * sizeof(void*));

class FusedOnGpu final : public Kernel {
 public:
  FusedOnGpu(const Fused& op, const Signature& signature)
      : kernel_(
            GeneratedKernel::of(fused_source(op, signature), fused_kernel_name, Gpu::of(signature.device))),
        sum_type_(op.outputs.back().dtype) {
    const int width = run_width(op, signature);
    runs_ = op.count / width;
    if (op.sum) workspace_bytes = sum_.emplace(*op.sum, width).workspace_bytes<double>();
  }

  void run(const Launch& launch) const override {
    FusedArguments a{{}, runs_, sum_ ? sum_->arguments(launch) : SumGrid{}};
    std::ranges::copy(launch.outputs, std::ranges::copy(launch.inputs, a.tensors).out);
    const Grid grid = sum_ ? sum_->grid() : grid_for(runs_);
    kernel_->launch(grid.blocks, grid.threads, &a, launch.stream);
    if (sum_) sum_->complete_sum(launch, sum_type_);
  }

 private:
  std::shared_ptr<const GeneratedKernel> kernel_;
  std::optional<SumPlan> sum_;
  DType sum_type_;
  std::int64_t runs_;
};

const KernelFor<Fused, FusedOnGpu> registration(DeviceType::cuda, {.cached = true});

}  // namespace
}  // namespace tare::cuda
