// Adds up the gradients that reach one tensor, in place whenever nothing else refers to the running total.
#pragma once

#include "autograd/node.h"
#include "dispatch/elementwise.h"

namespace tare {

/// Returns the op that adds two tensors with the shape and type of `x`.
inline Elementwise addition(const Tensor& x) {
  return {"accumulate", "Add", x.dtype(), x.shape(), x.dtype()};
}

/// Adds `part` to `total`, which may be undefined. `part` is the gradient that the node `from` sends along
/// `edge`, and may cover only a range or some rows of the tensor. If gradient tracking is on, the total is
/// differentiable.
void accumulate(Tensor& total, Tensor part, const Edge& edge, const Node* from);

}  // namespace tare
