#pragma once

#include "dispatch/walk.h"
#include "program/program.h"

namespace tare {

/// Which element of a buffer an op touches at each of its positions. Two ops with equal accesses can hand a
/// value over without going through memory, whatever their shapes.
struct Access {
  /// `view`, broadcast to `shape`.
  Access(const View& view, const Shape& shape)
      : buffer(view.buffer),
        dtype(view.spec.dtype),
        offset(view.spec.offset),
        walk(Walk::over(shape, view.spec)) {}
  friend bool operator==(const Access&, const Access&) = default;

  int buffer;
  DType dtype;
  std::int64_t offset;
  Walk walk;
};

}  // namespace tare
