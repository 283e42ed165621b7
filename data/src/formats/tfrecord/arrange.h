// From the values of a feature to a tensor. The forms are listed in docs/reference/array-files.md.
#pragma once

#include <tare/core/tensor.h>

#include "formats/tfrecord/message.h"

namespace tare::data {

struct Arranged {
  Tensor values;
  Tensor lengths = {};  ///< If the values are padded: of each run along their last axis.
};

/// `values` must have a type. Errors are ValueErrors that give only the cause.
Arranged arrange(const FeatureValues& values, const Shape* wanted);

/// `wanted` with its -1 worked out, if it then holds `count` values.
std::optional<Shape> fitted(Shape wanted, std::int64_t count);

}  // namespace tare::data
