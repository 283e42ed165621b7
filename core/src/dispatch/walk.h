// How an element-wise kernel computes the offset of an operand's nth element, on any device.
#pragma once

#include <tare/core/op.h>

#include "base/portable.h"

namespace tare {

/// An operand's strides over the result's shape, with adjacent axes merged wherever possible. The innermost
/// axis comes first, and there is always at least one axis.
struct TARE_BACK_END_API Walk {
  int rank = 0;
  std::int64_t extent[Shape::max_rank] = {};
  std::int64_t stride[Shape::max_rank] = {};

  static Walk over(const Shape& shape, const TensorSpec& operand);

  friend bool operator==(const Walk&, const Walk&) = default;

  TARE_PORTABLE bool is_contiguous() const { return rank == 1 && stride[0] == 1; }

  TARE_PORTABLE std::int64_t offset_of(std::int64_t position) const {
    std::int64_t offset = 0;
    for (int axis = 0; axis < rank - 1; ++axis) {
      offset += position % extent[axis] * stride[axis];
      position /= extent[axis];
    }
    return offset + position * stride[rank - 1];
  }
};

}  // namespace tare
