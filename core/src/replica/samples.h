// Which tensors come from a replica's share of the batch, and which of their axes holds the samples.
//
// dispatch() passes both on from inputs to outputs, and views move the axis. With this:
//
//   - a sum or mean over the samples covers all replicas;
//   - other ops that would mix samples are refused, and so cannot differ from one device in silence;
//   - a random number depends on its sample's place in the whole batch.
//
// The same serves for micro-batches. With neither, all of these functions do nothing.
#pragma once

#include <tare/core/tensor.h>

#include "replica/context.h"
#include "runtime/scoped.h"

namespace tare {

inline bool is_split() { return this_replica != nullptr || MicroBatches::active != nullptr; }
/// The samples at hand, if is_split().
Shard current_shard();

/// A view of this replica's samples of `whole`, which become its shard. With `out_of`, it was
/// given only those, of a batch of that many.
Tensor own_samples(const Tensor& whole, std::optional<std::int64_t> out_of = {});
/// A view of those of them that make the current micro-batch.
Tensor micro_batch_of(const Tensor& own);
/// Either, on the replica's device.
Tensor as_shard(const Tensor& samples);

/// Whether its values are computed from a shard. If not, they are the same on all replicas.
bool is_from_shard(const Tensor& x);
SampleAxis sample_axis(const Tensor& x);

// These return `y`, which must be a new handle.

/// For its whole block.
Tensor set_from_shard(Tensor y, bool from_shard);
/// It is from the shard if `samples` names an axis.
Tensor with_sample_axis(Tensor y, const SampleAxis& samples);
/// Gives `y` the samples of `x`, if it has any, on the axis `place(theirs)`; on none if that is negative.
template <class Place>
Tensor move_sample_axis(Tensor y, const Tensor& x, const Place& place) {
  SampleAxis samples = sample_axis(x);
  if (!samples) return y;
  samples.axis = place(samples.axis);
  return with_sample_axis(std::move(y), samples ? samples : SampleAxis());
}
/// For `y`, which has the elements of `x` in another shape.
Tensor reshape_sample_axis(Tensor y, const Tensor& x);

class Op;
void pass_on_samples(const Op& op, const Tensors& inputs, const Tensors& outputs);

/// If reducing these axes of `x` is a reduction over the samples: how many elements go into each result on
/// all replicas together, given that `count` do on this one. All replicas get the same answer.
std::optional<std::int64_t> count_over_replicas(const Tensor& x, std::span<const int> axes,
                                                std::int64_t count);

[[noreturn]] void refuse_mixing(std::string_view op, const Tensor& x);
/// Refuses an op that works along `axis` if that is the axis of the samples.
void require_unmixed(std::string_view op, const Tensor& x, int axis);
/// For an op that picks samples by position, or that works on all replicas' at once. Replicas may do that.
void require_no_micro_batch(std::string_view op, const Tensor& x, std::optional<int> axis = {});
/// For two operands that broadcast against each other, and so must have their samples on one axis.
void require_aligned(std::string_view op, const Tensor& a, const Tensor& b);
/// For a number that an op depends on, such as the length of a sum.
void require_same_for_micro_batches(std::string_view op, std::int64_t number);

/// While one exists, sums stay within the replica and nothing is refused. For code that joins the replicas'
/// results itself. Backward functions always work so.
class WithinShard : Scoped<bool> {
 public:
  explicit WithinShard(bool on = true);
};

/// Whether a random tensor of this shape has a part for each sample. All replicas get the same answer: yes,
/// if its first extent follows the size of their shards.
SampleAxis random_sample_axis(const Shape& shape);
/// Where such a tensor starts in the one that a single device would draw.
std::int64_t first_random_element(const Shape& shape, const SampleAxis& samples);

}  // namespace tare
