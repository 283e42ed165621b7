// Arranges the values of a feature as a tensor. docs/reference/array-files.md lists the resulting shapes.
#pragma once

#include <tare/core/tensor.h>

#include "formats/tfrecord/message.h"

namespace tare::data {

struct Arranged {
  Tensor values;
  Tensor lengths = {};  ///< The lengths along the last axis, if `values` is padded.
};

/// Builds the tensor, in the shape `wanted` if that is not null. `values` must have a dtype. Errors are
/// ValueErrors whose messages have only the cause.
Arranged arrange(const FeatureValues& values, const Shape* wanted);

/// Returns `wanted` with its -1 resolved so that it holds `count` values, or nullopt if that is impossible.
std::optional<Shape> fitted(Shape wanted, std::int64_t count);

}  // namespace tare::data
