// Checks that set the status word, so that a step commits nothing. None waits for a GPU.
#pragma once

#include <tare/core/tensor.h>

#include "model/context.h"

namespace tare::nn {

/// Values that must not be NaN or infinite, each with its name for the NonFiniteError.
class FiniteCheck {
 public:
  void add(std::string subject, const Tensor& values);
  /// With `squares`, a value whose square would overflow fails too.
  void run(bool squares = false);

 private:
  std::vector<std::string> subjects_;
  Tensors values_;
};

}  // namespace tare::nn
