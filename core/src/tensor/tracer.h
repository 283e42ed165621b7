// The interface through which core records ops. In Mode::trace, ops are recorded instead of run, and their
// results get no memory yet. compile/ implements it, and so does the ONNX exporter.
#pragma once

#include <tare/core/op.h>

#include "base/thread_state.h"
#include "tensor/dry_run.h"

namespace tare {

class Storage;
struct RandomKey;

class Tracer {
 public:
  virtual void add_storage(const std::shared_ptr<Storage>& made) = 0;
  virtual void add_op(const std::shared_ptr<const Op>& op, Device device, const Tensors& inputs,
                      const Tensors& outputs) = 0;
  /// `is_fixed` is true if the node's backward function depends only on the ops that were traced.
  virtual void add_node(Node& node, std::span<const Tensor> outputs, bool is_fixed) = 0;
  /// Rewrites a key of the process's stream, so that the op that uses it is the same in every call.
  virtual void add_draw(RandomKey& key) = 0;
  /// Called before the grad() of `x` is read or replaced.
  virtual void watch_gradient(const Tensor& x) = 0;
  /// Runs the ops recorded so far, and lets the rest of the function run eagerly.
  virtual void stop(std::string_view action) = 0;

  /// Returns whether this tracer exports the model to another framework. Only an exporter receives add_view()
  /// and add_call().
  virtual bool is_exporting() const { return false; }
  /// Called when `y` is a view of `x`. Every view is first reported as "alias", and then again under its own
  /// name.
  virtual void add_view(std::string_view /*name*/, const Tensor& /*x*/, const Tensor& /*y*/,
                        const std::vector<std::int64_t>& /*numbers*/ = {}) {}
  /// Called after the ops of a function that is a single op in the other framework. An input may be
  /// undefined. The outputs are new tensors.
  virtual void add_call(std::string_view /*function*/, const Tensors& /*inputs*/, const Tensors& /*outputs*/,
                        const std::vector<double>& /*settings*/ = {}) {}

 protected:
  ~Tracer() = default;
};

/// Returns the tracer that is recording this thread's ops, or null.
inline Tracer* active_tracer() { return this_thread.mode == Mode::trace ? this_thread.tracer : nullptr; }

inline Tracer* exporting_tracer() {
  Tracer* tracer = active_tracer();
  return tracer != nullptr && tracer->is_exporting() ? tracer : nullptr;
}

/// Stops the trace, if there is one, before an action that needs the earlier ops to have run. `action` is a
/// literal that completes the sentence "the step ...".
inline void stop_tracing(std::string_view action) {
  if (Tracer* tracer = active_tracer()) tracer->stop(action);
}

/// Returns the mode for one-time work, such as initialising a parameter, which must run at once even during a
/// trace. A dry run computes only its shapes.
inline Mode mode_for_once() { return this_thread.dry_run != nullptr ? Mode::shapes_only : Mode::eager; }

/// Calls `function` in mode_for_once().
template <class Function>
auto eagerly(const Function& function) {
  const Scoped once(this_thread.mode, mode_for_once());
  return function();
}

/// Returns whether an op may ask a device's libraries which kernels they support.
inline bool has_kernels() {
  return current_mode() != Mode::shapes_only && !DryRun::is_for_card() && exporting_tracer() == nullptr;
}

}  // namespace tare
