// New tensors from pieces.
//
//   concat({a, b}, -1);   stack(steps, 1);   pad(images, {{0, 0}, {2, 2}, {2, 2}, {0, 0}});
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// Joins along an existing axis. Types, and all other extents, must be equal.
Tensor concat(const Tensors& parts, int axis = 0);
/// Joins tensors of one shape along a new axis.
Tensor stack(const Tensors& parts, int axis = 0);

struct Margin {
  std::int64_t before = 0;
  std::int64_t after = 0;
};

/// Surrounds `x` with `value`. There is one margin for each axis.
Tensor pad(const Tensor& x, const std::vector<Margin>& margins, Scalar value = 0);

}  // namespace tare
