// What happens to the gradients of a step between backward() and the update.
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// Returns the gradients of `parameters`. Each is contiguous, and a sparse one has no duplicate rows.
Tensors final_gradients(const Tensors& parameters);

/// Returns whether a dense gradient is only this replica's shard. See Note [Sharded updates].
bool is_a_part(const Tensor& parameter, const Tensor& gradient);

/// Returns whether all gradients are finite, as a bool scalar on the first gradient's device.
Tensor all_finite(const Tensors& parameters, const Tensors& gradients);

/// Returns a scalar for each gradient, of its type, that scales its norm down to `limit`. The scalar is 1 if
/// the norm is within the limit.
Tensors separate_clip_factors(const Tensors& parameters, const Tensors& gradients, double limit);
/// Returns a scalar for each gradient that scales the combined norm of all gradients down to `limit`.
Tensors global_clip_factors(const Tensors& parameters, const Tensors& gradients, double limit);

}  // namespace tare::nn
