// Checks for NaN and infinity. A failed check sets the device's status word, so that the step commits
// nothing. No check waits for a GPU.
#pragma once

#include <tare/core/tensor.h>

#include "model/context.h"

namespace tare::nn {

/// Collects tensors that must be finite, each with the name that a NonFiniteError will use for it.
class FiniteCheck {
 public:
  void add(std::string subject, const Tensor& values);
  /// Checks all the tensors added so far. With `squares`, a value whose square would overflow fails too.
  void run(bool squares = false);

 private:
  std::vector<std::string> subjects_;
  Tensors values_;
};

}  // namespace tare::nn
