// A way to write a small kernel once for all devices. The work is a number of independent tasks, and a Step
// is a struct that says how many tasks there are and runs one of them:
//
//   struct Squares : TaskStep {
//     static constexpr const char* name = "squares";
//     void describe(Attributes& list) const {}   // settings that the operands' shapes do not imply
//     Specs infer(const Specs& inputs) const { return {TensorSpec::dense({count}, int64)}; }
//     std::int64_t tasks() const { return count; }
//     template <class Team>
//     TARE_PORTABLE void operator()(std::int64_t i, const TaskOperands& x, const Team& team) const {
//       x.out<std::int64_t>(0)[i] = i * i;
//     }
//     std::int64_t count;
//   };
//
// Register the step with TasksOnCpu and in cuda/src/kernels/tasks.cu, and dispatch PerTask(step). A team is
// the group of threads that runs one task. It is a single thread, unless the step sets `has_team` and runs on
// a GPU. A team has these methods:
//
//   report(value, limit)              reports an index that is out of range
//   for_each(first, last, f)          divides the calls of f(i) among the threads
//   for_lanes<T>(count, f)            does so for f(lanes, i), where lanes.load() and lanes.store() may move
//                                     several neighbouring elements at once
//   sync()                            waits for all threads, and makes their writes visible
#pragma once

#include <tare/core/op.h>

#include "base/portable.h"

namespace tare {

struct TaskOperands {
  static TaskOperands of(const Launch& launch) {
    TaskOperands all{};
    std::ranges::copy(launch.inputs, all.inputs);
    std::ranges::copy(launch.outputs, all.outputs);
    return all;
  }
  template <class T>
  TARE_PORTABLE const T* in(int i) const {
    return static_cast<const T*>(inputs[i]);
  }
  template <class T>
  TARE_PORTABLE T* out(int i) const {
    return static_cast<T*>(outputs[i]);
  }

  const void* inputs[9];
  void* outputs[2];
};

/// The defaults of a Step.
struct TaskStep {
  static constexpr const char* checks = "";  ///< See Traits::checks.
  static constexpr bool has_team = false;
  /// Returns the cost of one task, in the units of parallel_for().
  static std::int64_t cost() { return 16; }
};

/// The op that runs a Step. Callers attach the gradient and map the axis labels.
template <class Step>
struct PerTask : Op {
  explicit PerTask(const Step& step) : step(step) {}

  std::string_view name() const override { return Step::name; }
  void attributes(Attributes& list) const override { step.describe(list); }
  Traits traits() const override { return {.differentiable = false, .checks = Step::checks}; }
  Specs infer(const Specs& inputs) const override { return step.infer(inputs); }
  std::size_t workspace_bound(const Signature& /*signature*/) const override { return 0; }

  Step step;
};

}  // namespace tare
