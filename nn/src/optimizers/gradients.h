// What happens to the gradients of a step between backward() and the update.
#pragma once

#include <tare/core/tensor.h>

namespace tare::nn {

/// The gradients of `parameters`. Each is contiguous, and a sparse
/// one names no row twice.
Tensors final_gradients(const Tensors& parameters);

/// Whether a dense gradient is only this replica's part of the parameter's. See Note [Sharded updates].
bool is_a_part(const Tensor& parameter, const Tensor& gradient);

/// A bool scalar, on the device of the first.
Tensor all_finite(const Tensors& parameters, const Tensors& gradients);

/// For each gradient, the scalar of its type that brings its norm down to `limit`, or 1.
Tensors separate_clip_factors(const Tensors& parameters, const Tensors& gradients, double limit);
/// The same for the norm of all of them together.
Tensors global_clip_factors(const Tensors& parameters, const Tensors& gradients, double limit);

}  // namespace tare::nn
