// How an element-wise kernel finds the nth element of an operand, on any device.
#pragma once

#include <tare/core/op.h>

#include "runtime/portable.h"

namespace tare {

/// An operand's strides over the result's shape, with every pair of axes merged that can be. The innermost
/// axis comes first, and there is always one.
struct Walk {
  int rank = 0;
  std::int64_t extent[Shape::max_rank] = {};
  std::int64_t stride[Shape::max_rank] = {};

  static Walk over(const Shape& shape, const TensorSpec& operand);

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

/// A number as another type. Reals are truncated to integers, and saturate at the ends of int64, with NaN as
/// 0, so that no device is left to choose; narrower integers then wrap.
template <class To, class From>
TARE_PORTABLE To convert(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != From(0);
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    if (value >= From(0x1p63)) return static_cast<To>(INT64_MAX);
    if (value > From(-0x1p63)) return static_cast<To>(static_cast<std::int64_t>(value));
    return static_cast<To>(value < 0 ? INT64_MIN : 0);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tare
