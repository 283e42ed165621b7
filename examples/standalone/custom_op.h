#pragma once

#include <tare/core/op.h>

struct CubeRoot : tare::Op {
  std::string_view name() const override { return "cube_root"; }
  tare::Specs infer(const tare::Specs& inputs) const override;
  // The gradient is composed of ordinary ops, so it can itself be differentiated.
  tare::Traits traits() const override { return {.twice_differentiable = true}; }
  tare::Backward gradient(const tare::Tensors& inputs, const tare::Tensors& outputs) const override;
};
