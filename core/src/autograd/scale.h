#pragma once

#include <tare/core/tensor.h>

#include <functional>

namespace tare {

/// While a thread has one, backward() starts from its gradient times `factor`, and divides again as it
/// hands gradients out. So small ones survive in float16, and no caller ever sees a scaled one.
struct GradientScale {
  Tensor factor;
  /// An optimizer tells it, in a bool scalar, whether all its gradients are finite. If not, it skips its
  /// step.
  std::function<void(const Tensor& all_finite)> note;
};

}  // namespace tare
