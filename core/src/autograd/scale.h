#pragma once

#include <tare/core/tensor.h>

#include <functional>

namespace tare {

/// Loss scaling. While a thread has a GradientScale, backward() multiplies the initial gradient by `factor`,
/// and divides each variable's gradient by it again. Small gradients then survive in float16, and callers
/// never see scaled gradients.
struct GradientScale {
  Tensor factor;
  /// An optimizer calls this with a bool scalar that says whether all its gradients are finite. If they are
  /// not, the optimizer skips its step.
  std::function<void(const Tensor& all_finite)> note;
};

}  // namespace tare
