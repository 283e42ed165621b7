// BatchNorm through cuDNN. Its only engine is compiled at run time. It needs sm_80 or later, and channels
// that fill a multiple of 16 bytes.
#include "libraries/batch_norm_plan.h"
#include "libraries/cudnn_handle.h"
#include "memory/heap.h"

namespace tare::cuda {
namespace {

/// The layer updates its running statistics itself, when the step commits. But NVIDIA's samples and tests
/// always pass running statistics, so this passes dummies: the engine reads the weight and bias, and writes
/// to the workspace.
class BatchNormByCudnn final : public Kernel {
 public:
  BatchNormByCudnn(LibraryBatchNorm op, const Signature& signature, Plan plan)
      : op_(std::move(op)),
        cudnn_(Cudnn::of(signature.device)),
        plan_(std::move(plan)),
        channel_bytes_(round_up(signature.inputs[1].bytes())) {
    workspace_bytes = round_up(plan_.workspace_bytes) + 2 * channel_bytes_;
  }

  void run(const Launch& launch) const override {
    alignas(16) auto epsilon = static_cast<float>(op_.epsilon);
    alignas(16) float momentum = 1;
    std::byte* unused = static_cast<std::byte*>(launch.workspace) + round_up(plan_.workspace_bytes);
    std::vector<void*> tensors(launch.inputs.begin(), launch.inputs.end());
    tensors.insert(tensors.end(), launch.outputs.begin(), launch.outputs.end());
    if (op_.pass == LibraryBatchNorm::Pass::forward) {
      tensors.insert(tensors.end(), {&epsilon, &momentum, launch.inputs[2], launch.inputs[1], unused,
                                     unused + channel_bytes_});
    }
    cudnn_.execute(plan_, tensors, launch);
  }

 private:
  LibraryBatchNorm op_;
  Cudnn& cudnn_;
  Plan plan_;
  std::size_t channel_bytes_;
};

std::unique_ptr<Kernel> prepare_batch_norm(const Op& any, const Signature& signature) {
  const auto& op = static_cast<const LibraryBatchNorm&>(any);
  const TensorSpec& x = signature.inputs[0];
  if (x.dtype == float64 || x.shape.elements() > INT32_MAX) return nullptr;
  const auto plan = Cudnn::of(signature.device).plan(batch_norm_request(op, signature));
  return plan ? std::make_unique<BatchNormByCudnn>(op, signature, *plan) : nullptr;
}

const KernelRegistration registration(typeid(LibraryBatchNorm), DeviceType::cuda, prepare_batch_norm,
                                      {.cached = true});

}  // namespace
}  // namespace tare::cuda
