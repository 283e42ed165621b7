#pragma once

#include "common/checks.h"

namespace tare {

/// Reduces the middle axis of a contiguous [outer, extent, inner] tensor. Its callers attach the gradient.
struct Reduce : Op {
  enum class Kind : std::uint8_t { sum, mean, prod, max, min, argmax, argmin };

  Reduce(Kind kind, Folded folded, const Shape& result) : kind(kind), folded(folded), result(result) {}

  std::string_view name() const override;
  std::string settings() const override {
    return text("{}x{}x{}", folded.outer, folded.extent, folded.inner);
  }
  Traits traits() const override { return {.differentiable = false}; }
  Specs infer(const Specs& inputs) const override;

  Kind kind;
  Folded folded;
  Shape result;
};

}  // namespace tare
