// Activations that nn/ exposes. Each is a single op, so it saves one tensor for backward instead of one for
// each term of its formula.
#pragma once

#include <tare/core/tensor.h>

namespace tare::activations {

Tensor relu6(const Tensor& x);
Tensor gelu(const Tensor& x);
Tensor gelu_tanh(const Tensor& x);
Tensor silu(const Tensor& x);

}  // namespace tare::activations
