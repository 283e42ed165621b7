// Reading and writing at positions that a tensor of integers gives. Negative positions count from the end.
//
//   take(table, ids);                    // rows of a table: table[ids]
//   take_along_axis(scores, best, -1);   // from each row, the elements that its row of `best` names
//
// A position out of range is an IndexError: at once on the CPU, at the next read on a GPU.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Whole entries along `axis`, which is replaced by the axes of `indices`.
TARE_API Tensor take(const Tensor& x, const Tensor& indices, int axis = 0);

/// For axis 1, result[i][j] = x[i][indices[i][j]]. Off `axis`, `indices` broadcasts to the shape of `x`.
TARE_API Tensor take_along_axis(const Tensor& x, const Tensor& indices, int axis);

/// A copy of `x` with result[i][indices[i][j]] = values[i][j]. Among equal positions the last wins.
TARE_API Tensor scatter(const Tensor& x, const Tensor& indices, const Tensor& values, int axis);
/// The same, but adding, in order.
TARE_API Tensor scatter_add(const Tensor& x, const Tensor& indices, const Tensor& values, int axis);

/// Adds an axis of `classes` elements: 1 at the label, and 0 elsewhere. A negative label is out of range.
TARE_API Tensor one_hot(const Tensor& labels, std::int64_t classes, DType dtype = float32);

struct ArangeOptions {
  std::optional<DType> dtype = {};    ///< If absent, int64 where all arguments are integers, else float32.
  std::optional<Device> device = {};  ///< default_device() if absent.
};

/// start, start + step and so on, up to but not including `stop`.
TARE_API Tensor arange(Scalar start, Scalar stop, Scalar step = 1, const ArangeOptions& options = {});
TARE_API Tensor arange(Scalar stop, const ArangeOptions& options = {});

}  // namespace tare
