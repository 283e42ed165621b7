#include "dispatch/walk.h"

#include "dispatch/elementwise.h"

namespace tare {

Walk Walk::over(const Shape& shape, const TensorSpec& operand) {
  const Strides strides =
      operand.shape == shape ? operand.strides : broadcast_spec("walk", operand, shape).strides;
  Walk walk;
  for (int axis = shape.rank(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    const int inner = walk.rank - 1;
    if (inner >= 0 && strides[axis] == walk.stride[inner] * walk.extent[inner]) {
      walk.extent[inner] *= shape[axis];
    } else {
      walk.extent[walk.rank] = shape[axis];
      walk.stride[walk.rank++] = strides[axis];
    }
  }
  return walk.rank > 0 ? walk : Walk{1, {1}, {1}};
}

}  // namespace tare
