// The op that stops a training step from updating anything if the loss or a gradient is not finite.
#pragma once

#include <tare/core/op.h>

#include <cmath>
#include <limits>

#include "base/fail.h"

namespace tare {

/// The prefix of a check's subject when some parameters were already updated before the check.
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

  /// Returns the largest magnitude that passes the check.
  template <class T>
  T limit() const {
    return squares ? std::sqrt(std::numeric_limits<T>::max()) : std::numeric_limits<T>::max();
  }

  std::vector<std::string> subjects;
  std::string description;
  bool squares;
  /// If above 0, the inputs are one subject and two factors, and each element of the subject is a sum of this
  /// many products of the factors' elements. Small factors then prove the subject finite without reading it.
  /// Only the CPU supports this.
  std::int64_t terms = 0;
};

}  // namespace tare
