#pragma once

#include <functional>

#include "program/program.h"

namespace tare {

/// An instruction that can be run on some of the rows of a [rows, classes] matrix at a time.
struct ByRows {
  struct Operand : View {
    int axis = -1;  ///< The one that runs over the rows, if any does.
  };

  /// Absent for an op that needs all rows at once, or that we know nothing of.
  static std::optional<ByRows> of(const Instruction& instruction, std::int64_t rows, std::int64_t classes);

  std::function<std::shared_ptr<const Op>(std::int64_t count)> op_for;
  std::vector<Operand> inputs;
  Operand output;  ///< Without an axis, it is the sum of what each chunk gives.
};

}  // namespace tare
