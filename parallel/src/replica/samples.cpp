#include "replica/samples.h"

#include <numeric>

#include "autograd/subview.h"
#include "base/fail.h"
#include "replica/context.h"
#include "replica/whole_batch.h"
#include "tensor/axes.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

/// Returns whether to copy just this replica's shard of `whole` through the host. Otherwise a GPU tensor from
/// outside the replicas would be mirrored in full.
bool is_better_fetched(const Tensor& whole) {
  if (current_mode() == Mode::trace) return false;
  const OutsideReplicas outside;
  return TensorImpl::of(whole).maker == 0 && !whole.device().is_cpu() && !whole.requires_grad();
}

Tensor with_lengths_of_shard(const Tensor& part) {
  if (!part.lengths().defined()) return part;
  const Tensor lengths = part.lengths().clone();
  return attach_lengths(
      part, with_samples(lengths, AxisPlace::whole(lengths.shape(), 0), Split::active()->shard()));
}

/// Returns whether, on every replica, the first extent of `shape` is proportional to the size of the shard. A
/// custom loop that shards its own batches never traces the whole batch, so this is the only way to tell
/// whether the axis holds samples.
bool follows_shards(const Shape& shape) {
  if (this_replica() == nullptr || !this_replica()->shard.is_known() || shape.rank() == 0) return false;
  const Shard& shard = this_replica()->shard;
  const std::vector<std::int64_t> extents = this_replica()->exchange("a random tensor", shape[0]);
  const auto count_of = [&](int replica) { return Shard::of(shard.total, replica, replica_count()).count; };
  // If all shards have the same size, a constant extent could be a multiple of it by chance, so only an exact
  // match counts.
  const std::int64_t each = shard.total % replica_count() == 0 ? 1 : extents[0] / count_of(0);
  for (int replica = 0; replica < replica_count(); ++replica) {
    if (extents[replica] != each * count_of(replica)) return false;
  }
  return true;
}

}  // namespace

Tensor own_samples(const Tensor& whole, std::optional<std::int64_t> out_of) {
  ReplicaContext* replica = this_replica();
  if (replica == nullptr) return whole;
  const OwnerScope owner(memory::Kind::data);
  const WithinShard within_shard;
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
  const MicroBatches& parts = *MicroBatches::active();
  return with_lengths_of_shard(subview("shard", own, {0, parts.first_of_own(), parts.shard().count}));
}

Tensor as_shard(const Tensor& samples) {
  const OwnerScope owner(memory::Kind::input);
  const Device device = default_device();
  if (!is_split()) return samples.to(device);
  const Tensor own = samples.device() == device ? samples.clone() : samples.to(device);
  return with_samples(own, AxisPlace::whole(own.shape(), 0), Split::active()->shard());
}

bool is_from_shard(const Tensor& x) { return is_split() && TensorImpl::of(x).storage->is_from_shard; }

Tensor set_from_shard(Tensor y, bool from_shard) {
  // Write only if the flag changes, because other replicas may be reading this block.
  if (is_split() && is_from_shard(y) != from_shard) TensorImpl::of(y).storage->is_from_shard = from_shard;
  return y;
}

Tensor with_samples(Tensor y, const AxisPlace& place, const Shard& shard) {
  if (!place) return y;
  AxisLabels labels = labels_of(y);
  labels.samples = place;
  labels.shard = shard;
  return set_from_shard(with_labels(std::move(y), std::move(labels)), true);
}

std::optional<std::int64_t> count_over_replicas(const Tensor& x, std::span<const int> axes,
                                                std::int64_t count) {
  const Split* split = Split::active();
  if (split == nullptr || !split->looks_across_shards() || axes.empty()) return std::nullopt;
  // Writing samples into a tensor through a view leaves no label on the tensor itself, so check its block
  // too.
  const AxisPlace& samples = labels_of(x).samples;
  const bool covers = samples ? std::ranges::count(axes, samples.axis) > 0 : is_from_shard(x) && axes[0] == 0;
  if (WholeBatch* whole = split->comparison())
    covers ? whole->compare_per_sample("a reduction", count)
           : whole->compare("a reduction", static_cast<double>(count));
  if (split->has_whole_batch && this_replica() == nullptr) return std::nullopt;
  if (split->micro_batches != nullptr) {
    if (covers) refuse_mixing("a reduction", x);
    return std::nullopt;
  }
  if (!covers && (axes[0] != 0 || !is_from_shard(x))) return std::nullopt;
  // After a reshape, a shard with at most one sample may not know which axis holds the samples. So the first
  // replica, whose shard is the largest, decides.
  const auto counts =
      this_replica()->exchange("a reduction", covers || split->shard().first > 0 ? count : -1);
  return counts[0] < 0 ? std::nullopt : std::optional(std::reduce(counts.begin(), counts.end()));
}

void require_unmixed(std::string_view op, const Tensor& x, int axis) {
  if (is_split() && labels_of(x).samples && labels_of(x).samples.axis == axis)
    this_thread.split->note_mixing(op, x);
}

bool are_samples_labelled() {
  const WholeBatch* whole = is_split() ? Split::active()->whole_batch : nullptr;
  return whole != nullptr && !whole->is_noting() && !whole->is_left_behind();
}

void require_no_micro_batch(std::string_view op, const Tensor& x) {
  if (MicroBatches::active() != nullptr && Split::active()->looks_across_shards() && is_from_shard(x))
    refuse_mixing(op, x);
}

AxisLabels samples_to_draw_for(const Shape& shape, const Tensor& x) {
  const Split* split = Split::active();
  if (split == nullptr) return {};
  WholeBatch* whole = split->comparison();
  if (whole != nullptr && whole->is_left_behind()) whole = nullptr;
  const AxisPlace by_shape = whole != nullptr ? whole->find_samples(shape) : AxisPlace();
  if (x.defined() && labels_of(x).samples) return {labels_of(x).samples, labels_of(x).shard};
  if (by_shape) return {by_shape, split->shard()};
  if (whole != nullptr && whole->shard().count == whole->shard().total) return {};

  // There is no whole batch to compare with. Even without a sample axis, returning a shard gives each replica
  // different numbers.
  if (this_replica() == nullptr) return {};
  if (x.defined()) {
    if (TensorImpl::of(x).storage->owner().kind == memory::Kind::parameter) return {};
    if (is_from_shard(x)) return {.shard = split->shard()};
    if (!split->shard().is_known())  // Each replica has its own data.
      return {.shard = Shard::of(replica_count(), this_replica()->index, replica_count())};
  }
  const std::int64_t count = split->shard().count;
  if (!follows_shards(shape)) return {};
  return {{0, count, count > 0 ? shape[0] / count : 1}, split->shard()};
}

}  // namespace tare
