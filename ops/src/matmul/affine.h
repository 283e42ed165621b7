#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Returns `matmul(x, w) + lowered(bias)`, for a matrix `w` and an optional bias of [columns]. On a GPU that
/// is one kernel.
///
/// With a float32 `x`, a `w` that needs no gradient may have a 16-bit type. It then acts as `w.to(float32)`,
/// but that copy is never stored. If `x` has at least two axes and is not empty, `w` may also hold the uint8
/// weights of a WideningMatMul.
Tensor affine(const Tensor& x, const Tensor& w, const Tensor& bias);

}  // namespace tare
