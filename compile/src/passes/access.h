// Lets the fusion pass compare how two ops index a buffer.
#pragma once

#include "dispatch/walk.h"
#include "program/program.h"

namespace tare {

/// Describes which element of a buffer an op touches at each position of its iteration. If two ops have equal
/// accesses, one can pass its values to the other without storing them, even if their shapes differ.
struct Access {
  /// Describes `view` after broadcasting to `shape`.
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
