#pragma once

#include <tare/core/op.h>

namespace tare {

/// `from` with another shape of as many elements, if strides can express that.
std::optional<TensorSpec> restrided(const TensorSpec& from, const Shape& shape);

}  // namespace tare
