// Collectives, implemented as ops so that they are traced like any other op. Call them on a replica's thread,
// with contiguous tensors. Only sum_over_replicas() is differentiable.
#pragma once

#include <tare/core/op.h>

namespace tare {

/// Starts summing `x` over all replicas, in place. `x` must be neither used nor freed until it is passed to
/// finish_collectives(). `label` distinguishes this sum from others of the same size.
void start_all_reduce(const Tensor& x, const std::string& label);
/// Makes later ops wait for the collectives that were started on these tensors.
void finish_collectives(const Tensors& started);

/// Sums `x` over all replicas, in place.
void all_reduce(const Tensor& x);
/// Overwrites `x` with its values on the replica `root`.
void broadcast_from(int root, const Tensor& x);

/// Returns a contiguous copy of `x` in `dtype` on the replica's device, for a collective to work on.
Tensor sendable(const Tensor& x, DType dtype);
/// Returns the differentiable sum of `x` over all replicas. With one replica it returns `x`.
Tensor sum_over_replicas(const Tensor& x);

/// [...] -> [replicas, ...]
Tensor all_gather(const Tensor& x);
/// [replicas, ...] -> [...]
Tensor reduce_scatter(const Tensor& x);
/// [replicas, ...] -> [replicas, ...]
Tensor all_to_all(const Tensor& x);

// The next functions implement Note [Sharded updates]. All tensors in one call must have the same type.

/// Returns a flat view of the elements of `x` that this replica owns.
Tensor owned_part_of(const Tensor& x);
/// Starts a reduce-scatter: `parts[i]` receives this replica's part of the sum of `wholes[i]` over all
/// replicas. Neither tensor may be touched before finish_collectives(). `parts[i]` may be
/// `owned_part_of(wholes[i])`.
void start_summing_parts(const Tensors& wholes, const Tensors& parts, const std::string& label);
/// Runs an all-gather: `results[i]` receives every part of `wholes[i]` from the replica that owns it.
/// `results` may be `wholes`. If the collective is aborted on a GPU, the results are invalid and later
/// commits are skipped.
void gather_parts(const Tensors& wholes, const Tensors& results);
bool gathers_parts(const Op& op);

/// Runs an all_to_all of [replicas, capacity, ...] that sends only the first rows of each part, and fills the
/// rest of the result with `blank`. `counts` is an int64 [2, replicas] host tensor: the rows to send to each
/// replica, and then the rows to receive from each. For a reply, the two are swapped. `label` must be a
/// literal.
Tensor exchange_rows(std::string_view label, const Tensor& parts, const Tensor& counts, bool is_reply,
                     Scalar blank);

/// Concatenates every replica's `x` along the first axis, whose extent may differ between replicas.
Tensor gather_rows(const Tensor& x);

/// Ensures that the following ops take effect on all replicas or on none. They are reached only if no replica
/// has thrown, and every replica skips its commits if a kernel on any replica has reported an error. Does
/// nothing outside a replica.
void barrier();

}  // namespace tare
