// Attention through cuDNN. Its engines are compiled at run time. They need sm_80 or later, and a head size
// that is a multiple of 16 bytes.
#include <cmath>
#include <limits>

#include "libraries/attention_plan.h"
#include "libraries/cudnn_handle.h"
#include "memory/heap.h"

namespace tare::cuda {
namespace {

class AttentionByCudnn final : public Kernel {
 public:
  AttentionByCudnn(LibraryAttention op, const Signature& signature, Plan plan)
      : op_(std::move(op)),
        cudnn_(Cudnn::of(signature.device)),
        plan_(std::move(plan)),
        batch_(signature.inputs[0].shape[0]),
        part_(samples_at_once(op_, signature)) {
    for (const Specs* specs : {&signature.inputs, &signature.outputs}) {
      for (const TensorSpec& spec : *specs) sample_bytes_.push_back(spec.bytes() / batch_);
    }
    workspace_bytes = round_up(plan_.workspace_bytes) + (is_backward() ? part_ * sample_bytes_[4] : 0);
  }

  void run(const Launch& launch) const override {
    using Limits = std::numeric_limits<float>;
    alignas(16) float one = 1;
    alignas(16) auto scale = static_cast<float>(op_.scale);
    // The score of a masked pair. Before 9.10, cuDNN needs it to be finite.
    alignas(16) float hidden = cudnnGetVersion() < 91000 ? Limits::lowest() : -Limits::infinity();
    for (std::int64_t done = 0; done < batch_; done += part_) {
      const std::int64_t first = std::min(done, batch_ - part_);  // The last part may repeat a few samples.
      std::vector<void*> tensors;
      for (const auto& operands : {launch.inputs, launch.outputs}) {
        for (void* x : operands)
          tensors.push_back(static_cast<std::byte*>(x) + first * sample_bytes_[tensors.size()]);
      }
      if (is_backward()) {
        tensors.push_back(static_cast<std::byte*>(launch.workspace) + round_up(plan_.workspace_bytes));
        tensors.push_back(&one);
      }
      tensors.push_back(&scale);
      if (op_.is_causal) tensors.push_back(&hidden);
      cudnn_.execute(plan_, tensors, launch);
    }
  }

 private:
  bool is_backward() const { return op_.pass == LibraryAttention::Pass::backward; }

  LibraryAttention op_;
  Cudnn& cudnn_;
  Plan plan_;
  std::int64_t batch_, part_;
  std::vector<std::size_t> sample_bytes_;
};

/// Returns whether cuDNN can be trusted with this problem. Being able to plan it is not enough.
bool is_attention_reliable(const LibraryAttention& op, const Signature& signature) {
  const std::size_t version = cudnnGetVersion();
  const Shape &q = signature.inputs[0].shape, &k = signature.inputs[1].shape;
  // NVIDIA's own front end refuses 9.10.0 and 9.10.1, and up to 9.15.0 it must mask a partial last tile.
  if (version == 91000 || version == 91001 || (version <= 91500 && k[1] % 128 != 0)) return false;
  // Before 9.19, the engines are known to be deterministic only on Hopper, and their notes do not say.
  if (version < 91900 && Gpu::of(signature.device).properties().major != 9) return false;
  // A kernel may apply the scale after taking a row's maximum, so the scale must be positive. It may also use
  // a grid axis each for samples and heads, which limits both to 65,535.
  const auto is_small = [](const TensorSpec& spec) { return spec.shape.elements() <= INT32_MAX; };
  return op.scale > 0 && std::isnormal(static_cast<float>(op.scale)) && std::max(q[0], q[2]) <= 65535 &&
         std::ranges::all_of(signature.inputs, is_small);
}

std::unique_ptr<Kernel> prepare_library_attention(const Op& any, const Signature& signature) {
  const auto& op = static_cast<const LibraryAttention&>(any);
  if (!is_attention_reliable(op, signature)) return nullptr;
  const auto plan = Cudnn::of(signature.device).plan(attention_request(op, signature));
  return plan ? std::make_unique<AttentionByCudnn>(op, signature, *plan) : nullptr;
}

const KernelRegistration registration(typeid(LibraryAttention), DeviceType::cuda, prepare_library_attention,
                                      {.cached = true});

}  // namespace
}  // namespace tare::cuda
