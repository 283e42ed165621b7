#include "optimizers/loss_scaler.h"

#include <tare/ops/math.h>

#include "base/fail.h"

namespace tare::nn {

LossScaler::LossScaler(const LossScaleOptions& options) : options_(options) {
  if (!(options.initial_scale >= least && options.initial_scale <= most))
    fail<ValueError>("Trainer: got an initial_scale of {}, expected 2^-24 to 2^60", options.initial_scale);
  if (options.dynamic_growth_steps < 1)
    fail<ValueError>("Trainer: got {} dynamic_growth_steps, expected at least 1",
                     options.dynamic_growth_steps);
  reset(initial());
}

GradientScale LossScaler::for_step(PendingWrites& pending) {
  const Tensor scale = scale_.get(), steps = steps_at_scale_.get(), skipped = skipped_steps_.get();
  // A custom step may have several optimizers.
  auto note = [=, this, &pending, all = Tensor()](const Tensor& finite) mutable {
    all = all.defined() ? logical_and(all, finite.to(scale.device())) : finite.to(scale.device());
    const Tensor stays = logical_and(all, steps + 1 < options_.dynamic_growth_steps);
    pending.add(scale, where(stays, scale, clip(where(all, 2 * scale, scale / 2), least, most)));
    pending.add(steps, where(stays, steps + 1, 0));
    pending.add(skipped, where(all, skipped, skipped + 1));
  };
  return {scale, std::move(note)};
}

LossScale LossScaler::read() { return {scale_.read(), steps_at_scale_.read(), skipped_steps_.read()}; }

void LossScaler::reset(const LossScale& state) {
  scale_.reset(static_cast<float>(state.scale));
  steps_at_scale_.reset(state.steps_at_scale);
  skipped_steps_.reset(state.skipped_steps);
}

}  // namespace tare::nn
