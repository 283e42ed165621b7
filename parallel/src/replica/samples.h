// Which tensors come from a share of the batch, and what reductions and random ops must know of the rest of
// it. With neither replicas nor micro-batches, all of these functions do nothing.
#pragma once

#include "replica/context.h"
#include "replica/micro_batches.h"

namespace tare {

inline bool is_split() { return this_thread.split != nullptr; }

/// A view of this replica's samples of `whole`, which become its shard. With `out_of`, it was
/// given only those, of a batch of that many.
Tensor own_samples(const Tensor& whole, std::optional<std::int64_t> out_of = {});
/// A view of those of them that make the current micro-batch.
Tensor micro_batch_of(const Tensor& own);
/// Either, on the replica's device and with its first axis labelled.
Tensor as_shard(const Tensor& samples);

/// Whether its values are computed from a shard. If not, they are the same on all replicas.
bool is_from_shard(const Tensor& x);

// These return `y`, which must be a new handle.

/// For its whole block.
Tensor set_from_shard(Tensor y, bool from_shard);
/// It has the samples of `shard` at `place`, if that is anywhere.
Tensor with_samples(Tensor y, const AxisPlace& place, const Shard& shard);

/// If reducing these axes of `x` is a reduction over the samples: how many elements go into each result on
/// all replicas together, given that `count` do on this one. All replicas get the same answer.
std::optional<std::int64_t> count_over_replicas(const Tensor& x, std::span<const int> axes,
                                                std::int64_t count);

/// Refuses an op that works along `axis` if that holds the samples.
void require_unmixed(std::string_view op, const Tensor& x, int axis);
/// Whether a tensor that has no label for the samples has none. While the whole batch is traced, those that
/// are made from its shape cannot show theirs yet.
bool are_samples_labelled();

/// For an op that works on all replicas' samples at once.
void require_no_micro_batch(std::string_view op, const Tensor& x);

/// The samples that random numbers of this shape are drawn for, so that each depends on its sample's place in
/// the whole batch. `x` is the tensor that they go with, if any.
AxisLabels samples_to_draw_for(const Shape& shape, const Tensor& x = {});

}  // namespace tare
