// The CPU kernel for attention. In the forward pass, threads divide up the blocks of queries. In the backward
// pass they divide up whole heads, because all of a head's queries add to the gradients of its keys.
#include "attention/block.h"
#include "attention/single_query.h"

namespace tare::HWY_NAMESPACE {
namespace {

template <class T>
class AttentionOnCpu final : public Kernel {
  using Block = AttentionBlock<T>;

 public:
  AttentionOnCpu(const DotProductAttention& op, const Signature& signature)
      : op_(op),
        p_(op, signature),
        is_forward_(op.pass == DotProductAttention::Pass::forward),
        blocks_(ceil_div(p_.targets, Block::most_queries)),
        bias_rows_(op.gives_bias_gradient ? signature.outputs[3].shape[2] : 0),
        tasks_(p_.batch * p_.heads * (is_forward_ ? blocks_ : 1),
               (is_forward_ ? Block::most_queries : p_.targets) * p_.sources * p_.features / 4) {
    workspace_bytes = tasks_.workers() * Block::workspace_size(p_) * sizeof(T);
  }

  void run(const Launch& launch) const override {
    const Draw draw = draw_of(op_, launch);
    tasks_.run([&](std::int64_t worker, std::int64_t task) {
      const auto block = [&](std::int64_t pair, std::int64_t index) {
        return Block(p_, launch, draw, static_cast<T*>(launch.workspace) + worker * Block::workspace_size(p_),
                     pair / p_.heads, pair % p_.heads, index * Block::most_queries);
      };
      if (is_forward_ && SingleQuery<T>::suits(p_))
        return SingleQuery<T>(p_, launch, task / p_.heads, task % p_.heads).forward();
      if (is_forward_) {
        // Early and late blocks alternate to balance the work, since under a causal mask late blocks have
        // more keys.
        const std::int64_t turn = task % blocks_;
        return block(task / blocks_, turn % 2 == 0 ? turn / 2 : blocks_ - 1 - turn / 2).forward();
      }
      clear_gradients(launch, task);
      for (std::int64_t index = 0; index < blocks_; ++index) block(task, index).backward();
    });
  }

 private:
  /// Zeroes the gradients that one head adds to. `pair` is `sample * heads + head`.
  void clear_gradients(const Launch& launch, std::int64_t pair) const {
    for (std::int64_t source = 0; source < p_.sources; ++source) {
      const std::int64_t row = (pair / p_.heads * p_.sources + source) * p_.heads + pair % p_.heads;
      std::fill_n(launch.out<T>(1) + row * p_.features, p_.features, T{});
      std::fill_n(launch.out<T>(2) + row * p_.value_features, p_.value_features, T{});
    }
    std::fill_n(launch.out<T>(3) + pair * bias_rows_ * p_.sources, bias_rows_ * p_.sources, T{});
  }

  DotProductAttention op_;
  AttentionProblem p_;
  bool is_forward_;
  std::int64_t blocks_, bias_rows_;
  Tasks tasks_;
};

}  // namespace

std::unique_ptr<Kernel> cpu_attention(const Op& op, const Signature& signature) {
  return with_real_type(signature.inputs[0].dtype, [&]<class T>(T) -> std::unique_ptr<Kernel> {
    return std::make_unique<AttentionOnCpu<T>>(static_cast<const DotProductAttention&>(op), signature);
  });
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_KERNEL(DotProductAttention, cpu_attention, {.widen = Widen::halves})
}  // namespace tare
