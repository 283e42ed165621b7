// Reading and writing at positions that a tensor of integers gives. Negative positions count from the end.
//
//   take(table, ids);            // rows of a table: table[ids]
//   gather(scores, best, -1);    // NumPy's take_along_axis
//
// A position out of range is an IndexError: at once on the CPU, at the next read on a GPU.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Whole entries along `axis`, which is replaced by the axes of `indices`.
Tensor take(const Tensor& x, const Tensor& indices, int axis = 0);

/// For axis 1, result[i][j] = x[i][indices[i][j]]. Off `axis`, `indices` broadcasts to the shape of `x`.
Tensor gather(const Tensor& x, const Tensor& indices, int axis);

/// A copy of `x` with result[i][indices[i][j]] = values[i][j]. Among equal positions the last wins.
Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& values, int axis);
/// The same, but adding, in order.
Tensor scatter_add(const Tensor& x, const Tensor& indices, const Tensor& values, int axis);

}  // namespace tare
