// Dynamic loss scaling for float16 training. The scale is updated on the device, so no step has to wait for
// it.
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

  /// Returns the scale for one step. Once an optimizer has checked its gradients, the next scale is queued in
  /// `pending`.
  GradientScale for_step(PendingWrites& pending);

  LossScale read();
  /// Releases the device tensors and continues from `state`. Call it only outside the replicas.
  void reset(const LossScale& state);
  LossScale initial() const { return {options_.initial_scale}; }

 private:
  LossScaleOptions options_;
  DeviceNumber<float> scale_;
  DeviceNumber<std::int64_t> steps_at_scale_, skipped_steps_;
};

}  // namespace tare::nn
