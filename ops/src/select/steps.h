// The kernels behind selections, for all devices.
#pragma once

#include "tasks/per_task.h"

namespace tare {

/// (running counts of a mask, positions) -> positions, in place. The counts are int64 [rows, extent], and the
/// positions are [rows, capacity]. Entry n of a row is set to the position of that row's nth true element, if
/// there is one.
struct Compaction : TaskStep {
  static constexpr const char* name = "true_positions";

  void describe(Attributes& /*list*/) const {}
  static Specs infer(const Specs& inputs) { return {inputs[1]}; }
  std::int64_t tasks() const { return rows * extent; }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t task, const TaskOperands& x, const Team& /*team*/) const {
    const auto* counts = x.in<std::int64_t>(0);
    const std::int64_t row = task / extent, position = task % extent,
                       before = position > 0 ? counts[task - 1] : 0;
    if (counts[task] > before && before < capacity)
      x.out<std::int64_t>(0)[row * capacity + before] = position;
  }

  std::int64_t rows, extent, capacity;
};

/// The kernel of CountCheck.
struct CountComparison : TaskStep {
  static constexpr const char* name = "count_check";

  void describe(Attributes& /*list*/) const {}
  static Specs infer(const Specs& /*inputs*/) { return {TensorSpec::dense({}, int64)}; }
  static std::int64_t tasks() { return 1; }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t /*task*/, const TaskOperands& x, const Team& team) const {
    const std::int64_t least = *x.in<std::int64_t>(0), count = *x.in<std::int64_t>(1);
    if (count < least) team.report(least - 1, count);
    *x.out<std::int64_t>(0) = count;
  }
};

}  // namespace tare
