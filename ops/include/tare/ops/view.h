// Other ways to look at the same memory. Nothing is copied, and writing to a view changes its base.
//
//   Tensor even_columns = slice(x, -1, {.step = 2});
//   select(x, 0, 3).fill(0);   // the same as x[3].fill(0)
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// One extent may be -1, to be worked out. As in NumPy, this copies if no strides can give the new shape.
TARE_API Tensor reshape(const Tensor& x, const Shape& shape);
/// Merges the axes from `first_axis` on.
TARE_API Tensor flatten(const Tensor& x, int first_axis = 0);
TARE_API Tensor expand_dims(const Tensor& x, int axis);
TARE_API Tensor squeeze(const Tensor& x, int axis);

/// Reverses the axes.
TARE_API Tensor transpose(const Tensor& x);
/// Axis i of the result is axis `axes[i]` of `x`.
TARE_API Tensor transpose(const Tensor& x, const std::vector<int>& axes);
TARE_API Tensor swapaxes(const Tensor& x, int a, int b);

/// The result cannot be written to.
TARE_API Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Python's start:stop:step. Negative bounds count from the end, and bounds are clipped.
struct Slice {
  std::optional<std::int64_t> start = {};
  std::optional<std::int64_t> stop = {};
  std::int64_t step = 1;
};

TARE_API Tensor slice(const Tensor& x, int axis, const Slice& range);
/// One position along `axis`, which is dropped.
TARE_API Tensor select(const Tensor& x, int axis, std::int64_t position);

/// Reverses the order along `axis`.
TARE_API Tensor flip(const Tensor& x, int axis);

/// That many parts of equal extent.
TARE_API Tensors split(const Tensor& x, std::int64_t parts, int axis = 0);
/// Cuts before each position, which counts as a slice's bound does. Positions must not decrease.
TARE_API Tensors split(const Tensor& x, const std::vector<std::int64_t>& positions, int axis = 0);
inline Tensors split(const Tensor& x, std::initializer_list<std::int64_t> positions, int axis = 0) {
  return split(x, std::vector(positions), axis);
}

}  // namespace tare
