#pragma once

#include <tare/nn/module.h>

#include <unordered_map>

#include "base/scoped.h"
#include "model/finite.h"

namespace tare::nn {

/// Defers this thread's Parameter::update() calls while it exists. The writes are discarded unless commit()
/// is called.
class PendingWrites {
 public:
  PendingWrites();

  /// Queues a write. `value` must be contiguous, and have the shape, type and device of `target`.
  void add(const Tensor& target, const Tensor& value);
  /// Returns the value that `target` will have after commit().
  Tensor latest(const Tensor& target) const;
  /// Checks that the queued statistics are finite. Call it before the first write of a step.
  void check() { statistics_.run(); }
  /// Applies the queued writes without allocating. On a GPU it does nothing if a kernel of the step has
  /// reported a fault.
  void commit();

 private:
  friend class Parameter;
  struct Write {
    Tensor target, value;
  };

  std::vector<Write> writes_;
  std::unordered_map<const void*, std::size_t> place_of_;  // Keyed by the target's identity.
  FiniteCheck statistics_;
  Scoped<PendingWrites*> here_;
};

}  // namespace tare::nn
