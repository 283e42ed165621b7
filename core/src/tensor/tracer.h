// In Mode::trace ops are listed instead of run, and their results get no memory yet. compile/ keeps the list.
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
  /// `is_fixed` says that its backward function depends on nothing but the ops that were traced.
  virtual void add_node(Node& node, std::span<const Tensor> outputs, bool is_fixed) = 0;
  /// Rewrites a key of the process's stream, so that the op that uses it is the same in every call.
  virtual void add_draw(RandomKey& key) = 0;
  /// Before the grad() of `x` is read or replaced.
  virtual void watch_gradient(const Tensor& x) = 0;
  /// Runs the ops so far, and leaves the rest of the function to run eagerly.
  virtual void stop(std::string_view action) = 0;

  /// Whether it describes the model for another framework. Only then does it hear of views and calls.
  virtual bool is_exporting() const { return false; }
  /// `y` shows the memory of `x`. Each is first an "alias", and a view is then listed again by what it is.
  virtual void add_view(std::string_view /*name*/, const Tensor& /*x*/, const Tensor& /*y*/,
                        const std::vector<std::int64_t>& /*numbers*/ = {}) {}
  /// After the ops of a function that is one op elsewhere. An input may be undefined. The outputs are new.
  virtual void add_call(std::string_view /*function*/, const Tensors& /*inputs*/, const Tensors& /*outputs*/,
                        const std::vector<double>& /*settings*/ = {}) {}

 protected:
  ~Tracer() = default;
};

/// The one that this thread's ops go to, if any.
inline Tracer* active_tracer() { return this_thread.mode == Mode::trace ? this_thread.tracer : nullptr; }

inline Tracer* exporting_tracer() {
  Tracer* tracer = active_tracer();
  return tracer != nullptr && tracer->is_exporting() ? tracer : nullptr;
}

/// For what needs the ops before it to have run. `action` is a literal that completes "the step ...".
inline void stop_tracing(std::string_view action) {
  if (Tracer* tracer = active_tracer()) tracer->stop(action);
}

/// For what is done once, such as initialising a parameter, even if a trace is the first to need it. A dry
/// run only imagines it.
inline Mode mode_for_once() { return this_thread.dry_run != nullptr ? Mode::shapes_only : Mode::eager; }

template <class Function>
auto eagerly(const Function& function) {
  const Scoped once(this_thread.mode, mode_for_once());
  return function();
}

/// Whether an op may ask a device's libraries what they offer.
inline bool has_kernels() {
  return current_mode() != Mode::shapes_only && !DryRun::is_for_card() && exporting_tracer() == nullptr;
}

}  // namespace tare
