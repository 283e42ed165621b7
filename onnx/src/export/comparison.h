#pragma once

#include "export/recording.h"

namespace tare::onnx {

/// Whether two recordings differ only in numbers. False if `other` has merely taken the shortcuts that axes
/// of one entry allow. Any other difference is the model's own, and throws DependsOnSize.
bool does_the_same(const Recording& other, const Recording& usual);

}  // namespace tare::onnx
