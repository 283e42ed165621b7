#pragma once

#include <tare/core/op.h>

#include <cmath>
#include <limits>

#include "base/fail.h"

namespace tare {

/// How the subject of a check starts if some parameters have been updated before it.
inline constexpr std::string_view after_early_updates = "after the update of";

/// Sets the status word if an element of any input is NaN or infinite, so that the step commits nothing.
struct CheckFinite : Op {
  /// `subjects` name the inputs for the error, as in "the loss". With `squares`, each element's square must
  /// be finite too.
  explicit CheckFinite(const std::vector<std::string>& subjects, bool squares = false)
      : subjects(subjects), squares(squares) {
    for (const std::string& subject : subjects) (description += '\n') += subject;
  }

  std::string_view name() const override { return "check_finite"; }
  void attributes(Attributes& list) const override { list.add("squares", squares).add("terms", terms); }
  Traits traits() const override { return {.differentiable = false, .checks = description}; }
  Specs infer(const Specs& inputs) const override {
    for (const TensorSpec& input : inputs) {
      if (input.dtype != float32 && input.dtype != float64)
        fail<TypeError>("check_finite: got {}, expected a floating-point type", input.dtype);
    }
    return {TensorSpec::dense({}, uint8)};  // An op without outputs is not run.
  }

  /// The largest magnitude that passes.
  template <class T>
  T limit() const {
    return squares ? std::sqrt(std::numeric_limits<T>::max()) : std::numeric_limits<T>::max();
  }

  std::vector<std::string> subjects;
  std::string description;
  bool squares;
  /// On the CPU, the one subject may be followed by two factors: each of its elements is a sum of so many
  /// products of theirs. If they are small enough, the subject need not be read.
  std::int64_t terms = 0;
};

}  // namespace tare
