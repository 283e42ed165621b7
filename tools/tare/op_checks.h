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

/// Ten times what float32 rounding gives in these sums, and well below what TF32 would.
inline constexpr double rounding_allowance = 2e-5;

/// The largest difference in the result or a gradient, relative to that tensor's largest value. NaN if either
/// has one.
double difference_from_cpu(const OpCheck& check, Device device);

}  // namespace tare::tool
