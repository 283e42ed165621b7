// Compares traces of a model at different sizes. See Note [Export].
#pragma once

#include "export/recording.h"

namespace tare::onnx {

/// Returns true if two recordings differ only in their numbers. Returns false if `other` differs only because
/// ops take shortcuts for axes of size 1. Any other difference comes from the model itself, and throws
/// DependsOnSize.
bool does_the_same(const Recording& other, const Recording& usual);

}  // namespace tare::onnx
