// Checks on the row count of a selection. In eager code a selection has its true size, so the usual shape
// checks catch mistakes. In a compiled step only the device knows the count, so these checks run on the
// device and report failures as an IndexError.
#pragma once

#include <tare/core/op.h>

#include "tensor/axes.h"

namespace tare {

/// (least, count) -> an unused output; all are int64 scalars. The op reports an error if `count` is below
/// `least`. Its kernels are in ops/src/select.
struct CountCheck : Op {
  CountCheck(std::string_view op, std::string_view what) : op(op), what(what) {}

  std::string_view name() const override { return op; }
  void attributes(Attributes& /*list*/) const override {}
  Traits traits() const override { return {.differentiable = false, .checks = what}; }
  Specs infer(const Specs& /*inputs*/) const override { return {TensorSpec::dense({}, int64)}; }
  std::size_t workspace_bound(const Signature& /*signature*/) const override { return 0; }

  std::string_view op, what;
};

/// Checks that two axes whose rows `op` pairs up have equal counts. Does nothing unless both are selections.
void require_equal_counts(std::string_view op, const PaddedAxis& a, const PaddedAxis& b);
/// Checks that `row` is below the axis's count. Does nothing unless the axis is a selection.
void require_used_row(std::string_view op, const PaddedAxis& axis, std::int64_t row);

}  // namespace tare
