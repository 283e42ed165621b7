// The matrix product, by NumPy's rules: leading axes are a batch and broadcast, and a vector is a row on the
// left or a column on the right. Transposed views cost no copy.
//
//   matmul(queries, swapaxes(keys, -1, -2));   // [B, T, D] x [B, D, S] -> [B, T, S]
#pragma once

#include <tare/core/tensor.h>

namespace tare {

TARE_API Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace tare
