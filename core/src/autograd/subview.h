// Views that show a part of a tensor.
#pragma once

#include <tare/core/op.h>

namespace tare {

/// Positions start, start + step, ... along one axis, `count` of them.
struct Range {
  int axis = 0;
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
  bool drop_axis = false;
};

/// The range must lie within `x`. The gradient is zero outside it.
Tensor subview(std::string_view op, const Tensor& x, const Range& range);

/// The view without `axis` at one position along it, which may be negative.
Tensor entry(std::string_view op, const Tensor& x, int axis, std::int64_t position);

/// `axis` counted from the front. Throws unless it is one of `rank` axes.
int checked_axis(std::string_view op, int axis, int rank, const Shape& shape);
inline int checked_axis(std::string_view op, int axis, const Shape& shape) {
  return checked_axis(op, axis, shape.rank(), shape);
}

}  // namespace tare
