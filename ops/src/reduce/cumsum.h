#pragma once

#include "common/checks.h"

namespace tare {

/// Running totals along the middle axis of a contiguous [outer, extent, inner] tensor.
struct Cumsum : Op {
  explicit Cumsum(int axis) : axis(axis) {}

  std::string_view name() const override { return "cumsum"; }
  std::string settings() const override { return text("axis {}", axis); }
  Specs infer(const Specs& inputs) const override {
    return {TensorSpec::dense(inputs[0].shape, is_floating(inputs[0].dtype) ? inputs[0].dtype : int64)};
  }
  Backward gradient(const Tensors& inputs, const Tensors& outputs) const override;

  Folded folded(const Signature& signature) const { return fold(signature.inputs[0].shape, axis, axis + 1); }

  int axis;
};

}  // namespace tare
