#include "replica/split.h"

#include <algorithm>

#include <unordered_set>

#include "autograd/node.h"
#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "replica/collectives.h"
#include "replica/context.h"
#include "replica/micro_batches.h"
#include "replica/samples.h"
#include "replica/whole_batch.h"
#include "tensor/impl.h"

namespace tare {
namespace {

/// Makes each micro-batch add directly to the accumulated gradients. If one micro-batch fails, the whole sum
/// is discarded.
struct GradientAccumulation final : GradientHook {
  Tensor first_gradient(const Tensor& /*root*/, const Tensor& gradient) override { return gradient; }
  bool adds_in_place() const override { return true; }
  std::int64_t position_of(const Tensor& /*variable*/) const override { return 0; }
  void on_complete(const Tensor& /*variable*/, Tensor& /*gradient*/) override {}
  void finish() override {}
};

/// Compares an op's numbers with those of the whole batch. Only element-wise ops and ops without inputs are
/// compared. Whether other ops run, such as copies, may depend on strides, and so on the number of samples.
void compare_op(WholeBatch& whole, const Op& op, const Tensors& inputs, const Tensors& outputs) {
  if (const auto* elementwise = dynamic_cast<const Elementwise*>(&op)) {
    if (elementwise->function != "Identity") whole.compare(op.name(), 0);
    for (const std::optional<Scalar>& constant : elementwise->constants) {
      if (constant) whole.compare_value(op.name(), constant->as<double>());
    }
  } else if (inputs.empty() && !op.traits().is_collective) {
    whole.compare(op.name(), static_cast<double>(outputs[0].elements()));
  }
}

void require_own(const Op& op, const Tensors& outputs) {
  stop_if_retired();
  if (std::ranges::any_of(outputs, [](const Tensor& x) { return TensorImpl::of(x).is_shared(); })) {
    fail<ValueError>(
        "{}: all replicas would write to one host tensor that was made outside them; return the result "
        "instead, or keep it in a buffer of a module",
        op.name());
  }
}

/// Returns whether `x` depends on a variable that this replica created, and that is not known to come from
/// its samples.
bool depends_on_own_variable(const Tensor& x) {
  const Edge root = Edge::to(x);
  std::unordered_set<const Node*> seen;
  for (std::vector<const Edge*> open{&root}; !open.empty();) {
    const Edge& edge = *open.back();
    open.pop_back();
    if (edge.variable.defined() && TensorImpl::of(edge.variable).mirror_number == 0 &&
        !is_from_shard(edge.variable))
      return true;
    if (edge.node == nullptr || !seen.insert(edge.node.get()).second) continue;
    for (const Edge& input : edge.node->inputs) open.push_back(&input);
  }
  return false;
}

void mark_from_shard(const Op& op, const Tensor& y) {
  const TensorImpl& impl = TensorImpl::of(y);
  if (impl.storage->is_part()) return;
  if (impl.mirror_number != 0 || impl.storage->owner().kind == memory::Kind::parameter) {
    fail<ValueError>(
        "{}: it would write values that come from this replica's samples, or from noise for them, to a "
        "tensor that must stay the same on all; first combine the replicas' values with sum, mean, or "
        "nn::current_replica()'s gather or broadcast",
        op.name());
  }
  set_from_shard(y, true);
}

}  // namespace

SplitError::SplitError(std::string_view why)
    : ValueError(text("splitting the batch would change the result: {}", why)) {}

void Split::note_op(const Op& op, const Tensors& inputs, const Tensors& outputs) {
  if (this_replica() != nullptr) require_own(op, outputs);
  if (WholeBatch* whole = comparison()) {
    const auto is_lasting = [](const Tensor& x) { return TensorImpl::of(x).storage->is_lasting(); };
    if (micro_batches != nullptr && current_mode() == Mode::trace && std::ranges::any_of(outputs, is_lasting))
      throw SplitError(text("each micro-batch would repeat a write in place by {}", op.name()));
    compare_op(*whole, op, inputs, outputs);
  }
  if (this_thread.in_backward || std::ranges::none_of(inputs, is_from_shard)) return;
  for (const Tensor& y : outputs) mark_from_shard(op, y);
}

void Split::note_mixing(std::string_view op, const Tensor& x) {
  // After a reshape, a shard of one sample may have its label on the wrong axis of extent 1. In that case the
  // pass over the whole batch decides, or else the largest shard.
  const Shard& shard = labels_of(x).shard;
  const bool decides = shard.count > 1 || (whole_batch == nullptr && shard.first == 0);
  // Without replicas, leave the error to the counting pass, which comes next and explains it in terms of
  // micro-batches.
  if (has_whole_batch && this_replica() == nullptr) return;
  if (looks_across_shards() && shard.total > 1 && decides) refuse_mixing(op, x);
}

void Split::note_new_tensor(const Tensor& made, std::uint64_t digest) {
  WholeBatch* whole = comparison();
  if (whole == nullptr) return;
  const auto number = static_cast<double>(digest);
  made.rank() == 0 ? whole->compare_value("Tensor::from", number) : whole->compare("Tensor::from", number);
  with_samples(made, whole->find_samples(made.shape()), shard());
}

// All micro-batches draw with the same keys, each for its own samples.
RandomKey Split::random_key(RandomKey (*draw)()) { return of_whole_batch(draw); }

std::unique_ptr<GradientHook> Split::start_backward() {
  if (this_replica() != nullptr) return this_replica()->group->new_gradient_hook();
  return std::make_unique<GradientAccumulation>();
}

// A tensor of samples already has its complete gradient. For a tensor that is the same on all replicas, each
// shard has computed only one term of the gradient.
Tensor Split::whole_gradient(const Tensor& output, const Tensor& x, const Tensor& own) {
  const TensorImpl& impl = TensorImpl::of(x);
  if (impl.storage->is_part()) return own;
  if (micro_batches != nullptr && !is_from_shard(x) && is_from_shard(output)) refuse_mixing("grad", output);
  if (this_replica() == nullptr) return own;
  if (impl.mirror_number != 0) return sum_over_replicas(own);
  // A replica whose shard is the entire batch cannot tell that a shape follows the samples, so it asks the
  // others.
  if (total_over_replicas("grad", is_from_shard(x) ? 1 : 0) > 0) return set_from_shard(own, true);
  // Without a whole batch to compare with, a variable that this replica created might hold per-sample values.
  const bool has_labels = whole_batch != nullptr && !whole_batch->is_left_behind();
  return has_labels || (shard().is_known() && !depends_on_own_variable(x)) ? sum_over_replicas(own) : own;
}

Shard Split::shard() const {
  if (has_whole_batch) return whole_batch->shard();
  return micro_batches != nullptr ? micro_batches->shard() : this_replica()->shard;
}

void refuse_mixing(std::string_view op, const Tensor& x) {
  if (MicroBatches::active() != nullptr)
    throw SplitError(text("{} works across the samples of {}", op, x.shape()));
  const std::string why = text(
      "{}: it would mix the samples of {}, which are only this replica's share of the batch; get them all "
      "with nn::current_replica().gather(x), or use sum or mean, which cover the whole batch. If this is "
      "your own op and it does not mix samples, declare that in its axes()",
      op, x.shape());
  if (Split::active()->whole_batch != nullptr) throw SplitError(why);
  throw ValueError(why);
}

}  // namespace tare
