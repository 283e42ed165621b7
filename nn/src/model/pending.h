#pragma once

#include <tare/nn/module.h>

#include "runtime/scoped.h"

namespace tare::nn {

/// While one exists, it holds back this thread's Parameter::update() calls. Without a commit() they are
/// forgotten.
class PendingWrites {
 public:
  PendingWrites();

  /// `value` must be contiguous, and like `target`.
  void add(const Tensor& target, const Tensor& value);
  /// Allocates nothing, and on a GPU does nothing if a kernel of the step has reported a fault.
  void commit();

 private:
  friend class Parameter;
  struct Write {
    Tensor target, value;
  };

  std::vector<Write> writes_;
  Scoped<PendingWrites*> here_;
};

}  // namespace tare::nn
