// Activations that nn/ names. As single functions they keep one tensor for their gradient, not one for each
// term.
#pragma once

#include <tare/core/tensor.h>

namespace tare::activations {

Tensor relu6(const Tensor& x);
Tensor gelu(const Tensor& x);
Tensor gelu_tanh(const Tensor& x);
Tensor silu(const Tensor& x);

}  // namespace tare::activations
