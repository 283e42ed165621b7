// What an Optimizer handle points to.
#pragma once

#include <tare/nn/optimizers.h>

#include <unordered_map>

#include "update/op.h"

namespace tare::nn {

struct OptimizerState {
  /// What changes between steps lives on the device.
  struct Clock {
    Device device;
    Tensor constant_rate, steps_done;
  };
  struct Slots {
    Tensor parameter;  ///< Held, so that its address is not reused.
    Tensor updates_done =
        {};  ///< Only for Adam. It lags the clock if a step had no gradient for the parameter.
    Tensors tensors = {};
  };

  // These allocate what does not exist yet, at once, even while a step is being recorded.
  const Clock& clock_on(Device device);
  const Slots& slots_for(const Tensor& parameter);

  void set_rate(const LearningRate& rate);
  /// The float64 scalar for the next step.
  Tensor rate_on(Device device);
  double current_rate() const;

  UpdateRule rule;  ///< For a dense gradient in no group.
  double initial_slot_value = 0;
  std::optional<double> clipnorm, global_clipnorm;
  std::vector<ParameterGroup> groups;

  // Each is replaced to change it, which ends the recordings that depend on it.
  std::shared_ptr<const double> constant_rate;
  std::shared_ptr<const Schedule> schedule;  ///< An empty function while the rate is constant.

  std::vector<Clock> clocks;
  std::unordered_map<const TensorImpl*, Slots> slots;
};

}  // namespace tare::nn
