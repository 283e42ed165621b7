#pragma once

#include <tare/core/op.h>

#include "runtime/fail.h"

namespace tare {

/// Batch normalisation in training by a library, which may have no kernel for it. Images are [batch, height,
/// width, channels], and the rest [channels].
struct LibraryBatchNorm : Op {
  enum class Pass : bool {
    forward,   ///< (x, weight, bias) -> (y, mean, 1 / deviation)
    backward,  ///< (x, weight, mean, 1 / deviation, dy) -> (dx, dweight, dbias)
  };
  LibraryBatchNorm(Pass pass, double epsilon) : pass(pass), epsilon(epsilon) {}

  std::string_view name() const override {
    return pass == Pass::forward ? "batch_norm" : "batch_norm_gradient";
  }
  std::string settings() const override { return text("{} with {}", name(), epsilon); }
  Traits traits() const override { return {.differentiable = false}; }
  Specs infer(const Specs& inputs) const override {
    const TensorSpec channels = TensorSpec::dense(inputs[1].shape, inputs[1].dtype);
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype), channels, channels};
  }

  Pass pass;
  double epsilon;
};

}  // namespace tare
