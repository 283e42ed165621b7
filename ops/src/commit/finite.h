#pragma once

#include <tare/core/op.h>

#include "runtime/fail.h"

namespace tare {

/// Sets the status word if an element is NaN or infinite, so that the step commits nothing.
struct CheckFinite : Op {
  std::string_view name() const override { return "check_finite"; }
  Traits traits() const override { return {.differentiable = false, .checks = "loss"}; }
  Specs infer(const Specs& inputs) const override {
    if (inputs[0].dtype != float32 && inputs[0].dtype != float64)
      fail<TypeError>("check_finite: got {}, expected a floating-point type", inputs[0].dtype);
    return {TensorSpec::dense({}, uint8)};  // An op without outputs is not run.
  }
};

}  // namespace tare
