#pragma once

#include "common/checks.h"
#include "dispatch/divisible.h"
#include "fused/op.h"

namespace tare {

/// Reduces the middle axis of a contiguous [outer, extent, inner] tensor. Its callers attach the gradient.
struct TARE_BACK_END_API Reduce : Op, MaySum, Divisible {
  enum class Kind : std::uint8_t { sum, mean, norm, prod, max, min, argmax, argmin };

  Reduce(Kind kind, Folded folded, const Shape& result) : kind(kind), folded(folded), result(result) {}

  std::string_view name() const override;
  void attributes(Attributes& list) const override {
    list.add("over", {folded.outer, folded.extent, folded.inner});
  }
  Traits traits() const override { return {.differentiable = false}; }
  AxisMap axes(const Signature& /*signature*/, int /*input*/) const override { return map; }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override;
  std::shared_ptr<const Op> for_rows(std::int64_t count, std::int64_t rows, const Shape& part) const override;
  Specs infer(const Specs& inputs) const override;
  std::optional<Summation> summation() const override {
    if (kind != Kind::sum && kind != Kind::mean) return std::nullopt;
    return Summation{folded.outer, folded.extent, folded.inner,
                     kind == Kind::mean ? static_cast<double>(folded.extent) : 1};
  }

  Kind kind;
  Folded folded;
  Shape result;
  AxisMap map;
};

}  // namespace tare
