// Tracks which tensors come from a shard of the batch, and tells reductions and random ops about the rest of
// the batch. These functions have no effect unless the batch is split among replicas or micro-batches.
#pragma once

#include "replica/context.h"
#include "replica/micro_batches.h"

namespace tare {

inline bool is_split() { return this_thread.split != nullptr; }

/// Returns a view of this replica's samples of `whole`, and records them as the replica's shard. If `out_of`
/// is given, `whole` already holds only this replica's samples, out of a batch of that size.
Tensor own_samples(const Tensor& whole, std::optional<std::int64_t> out_of = {});
/// Returns a view of the current micro-batch's samples within `own`.
Tensor micro_batch_of(const Tensor& own);
/// Moves the result of own_samples() or micro_batch_of() to the replica's device, and labels its first axis
/// as the samples.
Tensor as_shard(const Tensor& samples);

/// Returns whether `x` was computed from a shard. If not, it is the same on all replicas.
bool is_from_shard(const Tensor& x);

// The next two functions change `y` and return it, so `y` must be a new handle.

/// Sets is_from_shard() for the whole block of memory behind `y`.
Tensor set_from_shard(Tensor y, bool from_shard);
/// Labels `y` as holding the samples of `shard` at `place`. Does nothing if `place` is empty.
Tensor with_samples(Tensor y, const AxisPlace& place, const Shard& shard);

/// If reducing these axes of `x` reduces over the samples, returns how many elements go into each result on
/// all replicas together. `count` is that number on this replica. Otherwise returns nothing. All replicas get
/// the same answer.
std::optional<std::int64_t> count_over_replicas(const Tensor& x, std::span<const int> axes,
                                                std::int64_t count);

/// Throws if `axis`, along which `op` works, holds the samples of a split batch.
void require_unmixed(std::string_view op, const Tensor& x, int axis);
/// Returns whether the labels are complete, so that a tensor without a samples label really has no sample
/// axis. They are incomplete while the whole batch is traced, since tensors made from the batch's shape are
/// not labelled yet.
bool are_samples_labelled();

/// Throws if `x` comes from a micro-batch. It is for ops that need the samples of all replicas at once.
void require_no_micro_batch(std::string_view op, const Tensor& x);

/// Returns the sample axis and the shard for random numbers of this shape, so that each number depends on its
/// sample's position in the whole batch. `x` is the tensor that the numbers will be applied to, if any.
AxisLabels samples_to_draw_for(const Shape& shape, const Tensor& x = {});

}  // namespace tare
