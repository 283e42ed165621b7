#include "model/training_mode.h"

#include <tare/core/autograd.h>
#include <tare/nn/module.h>

#include "dispatch/mode.h"
#include "memory/owner.h"
#include "runtime/fail.h"
#include "runtime/log.h"

namespace tare::nn {
namespace {

thread_local int scopes = 0;
/// The last layer that acted as in inference although a gradient was noted, and no scope has come since.
thread_local Label unasked = nullptr;

}  // namespace

Training::Training(bool on) : was_active_(std::exchange(training_enabled(), on)) {
  ++scopes;
  unasked = nullptr;
}

Training::~Training() {
  --scopes;
  training_enabled() = was_active_;
}

bool Training::active() { return training_enabled(); }

bool acts_as_in_training() {
  if (!training_enabled() && scopes == 0 && grad_enabled() && current_mode() != Mode::shapes_only)
    unasked = current_owner().layer;
  return training_enabled();
}

void warn_if_training_was_forgotten() {
  thread_local bool has_warned = false;
  const Label layer = std::exchange(unasked, nullptr);
  if (layer == nullptr || std::exchange(has_warned, true)) return;
  write_log(
      LogLevel::warning,
      text("{} acted as in inference before an optimizer's step; put `nn::Training training;` before the "
           "forward pass, or `nn::Training training(false);` if that is meant",
           *layer));
}

}  // namespace tare::nn
