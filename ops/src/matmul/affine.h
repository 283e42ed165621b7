#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// `matmul(x, w) + lowered(bias)`, for a matrix `w` and a bias of [columns] that have one type after
/// lowering. On a GPU that is one kernel.
Tensor affine(const Tensor& x, const Tensor& w, const Tensor& bias);

}  // namespace tare
