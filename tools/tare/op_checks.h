// One small float32 computation for each op family, to run on two devices and compare.
#pragma once

#include <tare/tare.h>

namespace tare::tool {

struct OpCheck {
  const char* family;
  std::vector<Shape> inputs;
  Tensor (*compute)(const Tensors& inputs);
};

const std::vector<OpCheck>& op_checks();

/// The tolerance is ten times the float32 rounding error of these sums, and well below TF32's.
inline constexpr double rounding_allowance = 2e-5;

/// Returns the largest difference from the CPU in the result or any gradient, relative to that tensor's
/// largest value. Returns NaN if either device produced a NaN.
double difference_from_cpu(const OpCheck& check, Device device);

}  // namespace tare::tool
