#pragma once

#include <tare/core/op.h>

namespace tare {

/// Returns `from` with another shape of equally many elements, or nothing if no strides can express that
/// shape.
std::optional<TensorSpec> restrided(const TensorSpec& from, const Shape& shape);

}  // namespace tare
