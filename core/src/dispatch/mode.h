// The state of a thread that decides what its ops do.
#pragma once

#include <cstdint>

#include "runtime/scoped.h"

namespace tare {

/// What dispatch() does with an op on this thread.
enum class Mode : std::uint8_t { eager, shapes_only, record };
Mode& current_mode();

/// For what is done once, such as initialising a parameter, even if a recording is the first to need it.
template <class Function>
auto eagerly(const Function& function) {
  const Scoped eager(current_mode(), Mode::eager);
  return function();
}

/// Behind NoGrad and nn::Training.
bool& grad_enabled();
bool& training_enabled();

}  // namespace tare
