#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// `matmul(x, w) + lowered(bias)`, for a matrix `w` and a bias of [columns], which may be undefined. On a GPU
/// that is one kernel. A `w` that needs no gradient may have 16 bits beside a float32 `x`, and then acts as
/// its `to(float32)`, which is never stored. Beside an `x` that has rows, it may be the uint8 of a
/// WideningMatMul too.
Tensor affine(const Tensor& x, const Tensor& w, const Tensor& bias);

}  // namespace tare
