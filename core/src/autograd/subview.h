// Views that show a part of a tensor.
#pragma once

#include <tare/core/op.h>

namespace tare {

/// The `count` positions start, start + step, ... along one axis.
struct Range {
  int axis = 0;
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
  bool drop_axis = false;
};

/// Returns a view of `range`, which must lie within `x`. The gradient is zero outside the range.
Tensor subview(std::string_view op, const Tensor& x, const Range& range);

/// Returns the view at one position along `axis`, without that axis. The position may be negative.
Tensor entry(std::string_view op, const Tensor& x, int axis, std::int64_t position);

/// Converts a possibly negative `axis` to the range [0, rank). Throws a ShapeError if it is out of range.
int checked_axis(std::string_view op, int axis, int rank, const Shape& shape);
inline int checked_axis(std::string_view op, int axis, const Shape& shape) {
  return checked_axis(op, axis, shape.rank(), shape);
}

}  // namespace tare
