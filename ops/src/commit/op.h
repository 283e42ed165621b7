#pragma once

#include <tare/core/op.h>

namespace tare {

/// (value) -> target. Copies the value into the target in place. Like an optimizer's update, it does nothing
/// if the status word is set.
struct Commit : Op {
  std::string_view name() const override { return "commit"; }
  Traits traits() const override { return {.differentiable = false, .batches = true}; }
  void attributes(Attributes& /*list*/) const override {}
  Specs infer(const Specs& inputs) const override {
    return {TensorSpec::dense(inputs[0].shape, inputs[0].dtype)};
  }
};

}  // namespace tare
