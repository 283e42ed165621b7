// The forward-backward algorithm of Graves et al. (2006), in log space. A transcript of n labels has 2 n + 1
// states: its labels, with a blank before, between and after them.
//
// The first inputs of both kernels are (log-probabilities, labels, input lengths, label lengths). The last
// three are int64, and the labels are in range.
#pragma once

#include <cmath>

#include "tasks/per_task.h"

namespace tare {

/// The scalar version of choose(), so that the code below works for both numbers and SIMD packs.
template <std::floating_point T>
TARE_PORTABLE T choose(bool condition, T a, T b) {
  return condition ? a : b;
}

template <class T, class V>
TARE_PORTABLE V log_of_sum(V a, V b, V c) {
  using std::exp, std::log;
  const V larger = choose(a > b, a, b), largest = choose(larger > c, larger, c);
  const V shift = choose(largest == V(T(-INFINITY)), V(T(0)), largest);
  return log(exp(a - shift) + exp(b - shift) + exp(c - shift)) + shift;
}

/// The layout of the table of paths. Each sequence has a row for each time step, after two extra rows: one
/// marks the states that may be reached by skipping a blank, and the other marks where paths start. Each row
/// starts with two entries that no path reaches.
struct CtcSizes : TaskStep {
  void describe(Attributes& list) const { list.add("blank", blank); }
  TARE_PORTABLE std::int64_t width() const { return 2 * most_labels + 3; }
  /// Returns the offset of the first state in a row. Step -1 is the row of starts, and step -2 is the row of
  /// skips.
  TARE_PORTABLE std::int64_t row(std::int64_t sequence, std::int64_t step) const {
    return (sequence * (most_steps + 2) + step + 2) * width() + 2;
  }

  std::int64_t batch, most_steps, classes, most_labels, blank;
};

/// (...) -> (table, losses). The table holds the total log-probability of all paths to each state at each
/// time step. If `reversed`, both time and the transcript run backwards.
template <class T>
struct CtcPaths : CtcSizes {
  static constexpr const char* name = "ctc_paths";
  static constexpr bool has_team = true;

  void describe(Attributes& list) const { CtcSizes::describe(list.add("reversed", reversed)); }
  Specs infer(const Specs& /*inputs*/) const {
    return {TensorSpec::dense({batch, most_steps + 2, width()}, dtype_of<T>),
            TensorSpec::dense({batch}, dtype_of<T>)};
  }
  std::int64_t tasks() const { return batch; }
  std::int64_t cost() const { return 16 * most_steps * width(); }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t sequence, const TaskOperands& x, const Team& team) const {
    const std::int64_t steps = x.in<std::int64_t>(2)[sequence],
                       states = 2 * x.in<std::int64_t>(3)[sequence] + 1;
    const std::int64_t* labels = x.in<std::int64_t>(1) + sequence * most_labels;
    const auto class_of = [&](std::int64_t state) {
      return state % 2 == 0 ? blank : labels[(reversed ? states - 1 - state : state) / 2];
    };
    constexpr auto never = static_cast<T>(-INFINITY);
    T *skips = x.out<T>(0) + row(sequence, -2), *before = skips + width();
    team.for_each(-2, states, [&](std::int64_t state) {
      skips[state] = state >= 2 && class_of(state) != class_of(state - 2) ? 0 : never;
      before[state] = state == 0 ? 0 : never;
    });
    for (std::int64_t step = 0; step < steps; ++step, before += width()) {
      const T* scores = x.in<T>(0) + (sequence * most_steps + (reversed ? steps - 1 - step : step)) * classes;
      T* now = before + width();
      team.for_each(-2, states,
                    [&](std::int64_t state) { now[state] = state < 0 ? never : scores[class_of(state)]; });
      team.sync();
      team.template for_lanes<T>(states, [&](auto lanes, std::int64_t state) {
        const auto arriving = log_of_sum<T>(lanes.load(before + state), lanes.load(before + state - 1),
                                            lanes.load(before + state - 2) + lanes.load(skips + state));
        lanes.store(now + state, arriving + lanes.load(now + state));
      });
    }
    team.sync();
    team.for_each(0, 1, [&](std::int64_t /*once*/) {
      x.out<T>(1)[sequence] = -log_of_sum<T>(before[states - 1], before[states - 2], never);
    });
  }

  bool reversed;
};

/// (..., paths, reversed paths, losses, gradient of the losses, zeros) -> the gradient of the
/// log-probabilities, written over the zeros. A task is one time step of one sequence.
template <class T>
struct CtcGradient : CtcSizes {
  static constexpr const char* name = "ctc_gradient";

  static Specs infer(const Specs& inputs) { return {inputs.back()}; }
  std::int64_t tasks() const { return batch * most_steps; }
  std::int64_t cost() const { return 8 * width(); }

  template <class Team>
  TARE_PORTABLE void operator()(std::int64_t task, const TaskOperands& x, const Team& /*team*/) const {
    const std::int64_t sequence = task / most_steps, step = task % most_steps;
    const std::int64_t steps = x.in<std::int64_t>(2)[sequence],
                       states = 2 * x.in<std::int64_t>(3)[sequence] + 1;
    const T loss = x.in<T>(6)[sequence], factor = x.in<T>(7)[sequence];
    if (step >= steps || loss == static_cast<T>(INFINITY)) return;
    const T *to = x.in<T>(4) + row(sequence, step), *from = x.in<T>(5) + row(sequence, steps - 1 - step);
    // Most states are below this, and skip the exponential.
    constexpr T negligible = sizeof(T) == 4 ? -30 : -60;
    for (std::int64_t state = 0; state < states; ++state) {
      const std::int64_t at =
          task * classes +
          (state % 2 == 0 ? blank : x.in<std::int64_t>(1)[sequence * most_labels + state / 2]);
      const T through = to[state] + from[states - 1 - state] + loss;
      // Both directions include this time step's score, so it is subtracted once.
      if (const T share = through - x.in<T>(0)[at]; share > negligible)
        x.out<T>(0)[at] -= factor * std::exp(share);
    }
  }
};

}  // namespace tare
