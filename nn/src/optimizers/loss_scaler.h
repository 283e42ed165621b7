// The dynamic loss scale of float16 training. It changes on the device, so no step waits for it.
#pragma once

#include <tare/nn/trainer.h>

#include "autograd/scale.h"
#include "model/pending.h"
#include "optimizers/device_number.h"

namespace tare::nn {

class LossScaler {
 public:
  static constexpr double least = 0x1p-24, most = 0x1p60;

  explicit LossScaler(const LossScaleOptions& options);

  /// For one step. The next scale goes to `pending` once an optimizer has looked at its gradients.
  GradientScale for_step(PendingWrites& pending);

  LossScale read();
  /// As DeviceNumber::reset().
  void reset(const LossScale& state);
  LossScale initial() const { return {options_.initial_scale}; }

 private:
  LossScaleOptions options_;
  DeviceNumber<float> scale_;
  DeviceNumber<std::int64_t> steps_at_scale_, skipped_steps_;
};

}  // namespace tare::nn
