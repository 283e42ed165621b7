// The state of a thread that decides what its ops do.
#pragma once

#include <cstdint>

#include "dispatch/rehearsal.h"
#include "runtime/scoped.h"

namespace tare {

/// What dispatch() does with an op on this thread.
enum class Mode : std::uint8_t { eager, shapes_only, record };
Mode& current_mode();

/// For what is done once, such as initialising a parameter, even if a recording is the first to need it. A
/// rehearsal only imagines it.
inline Mode mode_for_once() { return Rehearsal::active != nullptr ? Mode::shapes_only : Mode::eager; }

template <class Function>
auto eagerly(const Function& function) {
  const Scoped once(current_mode(), mode_for_once());
  return function();
}

/// Whether an op may ask a device's libraries what they offer.
inline bool has_kernels() { return current_mode() != Mode::shapes_only && !Rehearsal::is_for_card(); }

/// Behind NoGrad and nn::Training.
bool& grad_enabled();
bool& training_enabled();

}  // namespace tare
