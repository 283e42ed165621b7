#include "replica/samples.h"

#include <numeric>

#include "dispatch/mode.h"
#include "replica/context.h"
#include "runtime/fail.h"
#include "tensor/elementwise.h"
#include "tensor/impl.h"
#include "tensor/lengths.h"
#include "tensor/subview.h"

namespace tare {
namespace {

thread_local bool within_shard = false;

bool is_in_backward() { return current_owner().kind == memory::Kind::gradient; }

bool is_in_split_forward() {
  return MicroBatches::active != nullptr && !within_shard && current_owner().kind == memory::Kind::activation;
}

/// The survey has looked on behalf of the micro-batches.
bool looks_across_shards() {
  const bool looks = MicroBatches::active != nullptr ? MicroBatches::is_surveying() : this_replica != nullptr;
  return looks && !within_shard && !is_in_backward();
}

/// A GPU's tensor from outside would be mirrored whole, so only this part of it is fetched.
bool is_better_fetched(const Tensor& whole) {
  if (current_mode() == Mode::record) return false;
  const OutsideReplicas outside;
  return TensorImpl::of(whole).maker == 0 && !whole.device().is_cpu() && !whole.requires_grad();
}

Tensor with_lengths_of_shard(const Tensor& part) {
  if (!part.lengths().defined()) return part;
  return attach_lengths(part, with_sample_axis(part.lengths().clone(), {0, current_shard()}));
}

/// Broadcasting lines axes up from the last.
SampleAxis after_elementwise(const Op& op, const Tensors& inputs, const Tensor& y) {
  SampleAxis found;
  for (const Tensor& x : inputs) {
    SampleAxis own = sample_axis(x);
    if (!own) continue;
    own.axis += y.rank() - x.rank();
    if (found && own.axis != found.axis && own.shard.count > 1 && looks_across_shards())
      refuse_mixing(op.name(), y);
    if (!found) found = own;
  }
  return found;
}

/// Any other op is taken to keep the samples if it keeps the axes up to theirs.
SampleAxis after_other(const Tensors& inputs, const Tensor& y) {
  for (const Tensor& x : inputs) {
    const SampleAxis own = sample_axis(x);
    if (own && own.axis < y.rank() && x.shape().slice(0, own.axis + 1) == y.shape().slice(0, own.axis + 1))
      return own;
  }
  return {};
}

/// Whether the first extent follows the size of the replicas' shards.
bool follows_shards(const Shape& shape) {
  if (this_replica == nullptr || !this_replica->shard.is_known() || shape.rank() == 0) return false;
  const Shard& shard = this_replica->shard;
  const std::vector<std::int64_t> extents = this_replica->exchange("a random tensor", shape[0]);
  const auto count_of = [&](int replica) { return Shard::of(shard.total, replica, replica_count()).count; };
  // With shards of one size, a fixed extent could be any multiple of it.
  const std::int64_t each = shard.total % replica_count() == 0 ? 1 : extents[0] / count_of(0);
  for (int replica = 0; replica < replica_count(); ++replica) {
    if (extents[replica] != each * count_of(replica)) return false;
  }
  return true;
}

}  // namespace

WithinShard::WithinShard(bool on) : Scoped(within_shard, on) {}

Shard current_shard() {
  return MicroBatches::active != nullptr ? MicroBatches::active->shard() : this_replica->shard;
}

Tensor own_samples(const Tensor& whole, std::optional<std::int64_t> out_of) {
  ReplicaContext* replica = this_replica;
  if (replica == nullptr) return whole;
  const OwnerScope owner(memory::Kind::data);
  const auto take = [&] {
    if (whole.rank() == 0) fail<ShapeError>("shard: got a scalar, expected samples along a first axis");
    const Shard shard = replica->shard =
        Shard::of(out_of.value_or(whole.shape()[0]), replica->index, replica->count());
    return subview("shard", whole, {0, out_of ? 0 : shard.first, shard.count});
  };
  const Tensor own = !is_better_fetched(whole) ? take() : [&] {
    const OutsideReplicas outside;
    return take().to(Device::cpu());
  }();
  return with_lengths_of_shard(own);
}

Tensor micro_batch_of(const Tensor& own) {
  const OwnerScope owner(memory::Kind::input);
  const WithinShard within;
  const MicroBatches& parts = *MicroBatches::active;
  return with_lengths_of_shard(subview("shard", own, {0, parts.first_of_own(), parts.shard().count}));
}

Tensor as_shard(const Tensor& samples) {
  const OwnerScope owner(memory::Kind::input);
  const Device device = default_device();
  if (!is_split()) return samples.to(device);
  return with_sample_axis(samples.device() == device ? samples.clone() : samples.to(device),
                          {0, current_shard()});
}

bool is_from_shard(const Tensor& x) { return is_split() && TensorImpl::of(x).storage->is_from_shard; }

SampleAxis sample_axis(const Tensor& x) { return is_split() ? TensorImpl::of(x).samples : SampleAxis(); }

Tensor set_from_shard(Tensor y, bool from_shard) {
  // Other replicas may be reading a block that keeps its mark.
  if (is_split() && is_from_shard(y) != from_shard) TensorImpl::of(y).storage->is_from_shard = from_shard;
  return y;
}

Tensor with_sample_axis(Tensor y, const SampleAxis& samples) {
  if (!is_split()) return y;
  TensorImpl::of(y).samples = samples;
  return samples ? set_from_shard(std::move(y), true) : y;
}

Tensor reshape_sample_axis(Tensor y, const Tensor& x) {
  SampleAxis samples = sample_axis(x);
  if (!samples) return y;
  const Shape& to = y.shape();
  const int old = samples.axis;
  if (samples.repeats == 1 && old < to.rank() && to.slice(0, old + 1) == x.shape().slice(0, old + 1))
    return with_sample_axis(y, samples);

  // An element's position has one digit for its sample, and this many values of the digits before that.
  const std::int64_t outer = x.shape().slice(0, old).elements() * samples.repeats;
  const std::int64_t count = samples.shard.count;
  SampleAxis found;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const std::int64_t before = to.slice(0, axis).elements();
    const bool is_just_them = to[axis] == count && (before == outer || count == 0);
    const bool holds_them =
        outer * count * before > 0 && outer % before == 0 && before * to[axis] % (outer * count) == 0;
    if (is_just_them) return with_sample_axis(y, {axis, samples.shard});
    if (holds_them && !found) found = {axis, samples.shard, outer / before};
  }
  if (!found) require_no_micro_batch("reshape", x);
  return with_sample_axis(y, found);
}

void pass_on_samples(const Op& op, const Tensors& inputs, const Tensors& outputs) {
  if (is_in_split_forward()) MicroBatches::active->note(op, inputs, outputs);
  if (is_in_backward() || std::ranges::none_of(inputs, is_from_shard)) return;
  if (op.traits().mixes_samples && looks_across_shards())
    refuse_mixing(op.name(), *std::ranges::find_if(inputs, is_from_shard));
  for (const Tensor& y : outputs) {
    const TensorImpl& impl = TensorImpl::of(y);
    if (impl.storage->is_part()) continue;
    if (impl.mirror_number != 0 || impl.storage->owner().kind == memory::Kind::parameter) {
      fail<ValueError>(
          "{}: it would write values that come from this replica's samples, or from noise for them, to a "
          "tensor that must stay the same on all; pass them through sum, mean, or nn::current_replica()'s "
          "gather or broadcast",
          op.name());
    }
    set_from_shard(y, true);
  }
  // Later outputs are such things as statistics and states, whose extents may match by chance.
  const bool is_elementwise = dynamic_cast<const Elementwise*>(&op) != nullptr;
  if (const SampleAxis samples =
          is_elementwise ? after_elementwise(op, inputs, outputs[0]) : after_other(inputs, outputs[0]))
    with_sample_axis(outputs[0], samples);
}

std::optional<std::int64_t> count_over_replicas(const Tensor& x, std::span<const int> axes,
                                                std::int64_t count) {
  require_same_for_micro_batches("a reduction", count);
  if (!looks_across_shards() || !is_from_shard(x) || axes.empty()) return std::nullopt;
  const bool covers = std::ssize(axes) == x.rank() || std::ranges::count(axes, sample_axis(x).axis) > 0;
  if (!covers && axes[0] != 0) return std::nullopt;
  if (MicroBatches::active != nullptr) {
    if (covers || !sample_axis(x)) refuse_mixing("a reduction", x);
    return std::nullopt;
  }
  // A reshaped shard of one sample or none may not tell which axis is which, so the largest decides.
  const auto counts = this_replica->exchange("a reduction", covers || this_replica->index > 0 ? count : -1);
  return counts[0] < 0 ? std::nullopt : std::optional(std::reduce(counts.begin(), counts.end()));
}

void refuse_mixing(std::string_view op, const Tensor& x) {
  MicroBatches::refuse(text("{} works across the samples of {}", op, x.shape()));
  fail<ValueError>(
      "{}: it would mix the samples of {}, which are only this replica's share of the batch; get them all "
      "with "
      "nn::current_replica().gather(x), or use sum or mean, which cover the whole batch",
      op, x.shape());
}

void require_unmixed(std::string_view op, const Tensor& x, int axis) {
  if (is_in_split_forward() && axis >= -x.rank() && axis < x.rank())
    require_same_for_micro_batches(op, x.shape()[axis]);
  const SampleAxis samples = sample_axis(x);
  if (samples && samples.axis == (axis < 0 ? axis + x.rank() : axis) && samples.shard.first == 0 &&
      samples.shard.total > 1 && looks_across_shards()) {
    refuse_mixing(op, x);
  }
}

void require_no_micro_batch(std::string_view op, const Tensor& x, std::optional<int> axis) {
  if (MicroBatches::is_surveying() && looks_across_shards() && is_from_shard(x) &&
      (!axis || *axis == sample_axis(x).axis)) {
    refuse_mixing(op, x);
  }
  // A tensor that was made from the batch's shape has no sample axis to show.
  if (axis) require_same_for_micro_batches(op, x.shape()[*axis]);
}

void require_aligned(std::string_view op, const Tensor& a, const Tensor& b) {
  const SampleAxis first = sample_axis(a), second = sample_axis(b);
  if (first && second && a.rank() - first.axis != b.rank() - second.axis && first.shard.count > 1 &&
      looks_across_shards())
    refuse_mixing(op, a);
}

void require_same_for_micro_batches(std::string_view op, std::int64_t number) {
  if (is_in_split_forward()) MicroBatches::active->note(op, static_cast<double>(number));
}

SampleAxis random_sample_axis(const Shape& shape) {
  if (MicroBatches::active == nullptr)
    return follows_shards(shape) ? SampleAxis{0, this_replica->shard} : SampleAxis();

  const auto [surveyed, follows] = of_whole_batch([&] { return std::pair(shape, follows_shards(shape)); });
  if (shape == surveyed && !follows) return {};
  const Shard part = current_shard();
  const std::int64_t own = this_replica != nullptr ? this_replica->shard.count : part.total;
  const bool has_samples_first = shape.rank() == surveyed.rank() &&
                                 shape[0] * own == surveyed[0] * part.count &&
                                 shape.slice(1, shape.rank()) == surveyed.slice(1, shape.rank());
  if (!has_samples_first)
    MicroBatches::refuse(text("random numbers of {} do not have the samples first", surveyed));
  return {0, part};
}

std::int64_t first_random_element(const Shape& shape, const SampleAxis& samples) {
  return samples.shard.count > 0 ? samples.shard.first * (shape.elements() / samples.shard.count) : 0;
}

}  // namespace tare
