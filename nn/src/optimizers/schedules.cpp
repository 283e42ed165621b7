// The built-in learning-rate schedules.
#include <tare/nn/schedules.h>
#include <tare/ops/math.h>

#include <cmath>
#include <numbers>

#include "base/fail.h"

namespace tare::nn {
namespace {

void require_size(std::string_view schedule, std::string_view name, double value) {
  if (!(value >= 0 && std::isfinite(value)))
    fail<ValueError>("{}: got {} for {}, expected a finite number of at least 0", schedule, value, name);
}

void require_decay(std::string_view schedule, double initial, std::int64_t decay_steps) {
  require_size(schedule, "the initial rate", initial);
  if (decay_steps < 1) fail<ValueError>("{}: got {} decay_steps, expected at least 1", schedule, decay_steps);
}

}  // namespace

Schedule exponential_decay(double initial, std::int64_t decay_steps, double decay_rate,
                           const ExponentialDecayOptions& options) {
  require_decay("exponential_decay", initial, decay_steps);
  require_size("exponential_decay", "decay_rate", decay_rate);
  return [=](const Tensor& step) {
    const Tensor periods = step / decay_steps;
    return initial * pow(decay_rate, options.staircase ? floor(periods) : periods);
  };
}

Schedule cosine_decay(double initial, std::int64_t decay_steps, const CosineDecayOptions& options) {
  const double peak = options.warmup_target.value_or(initial);
  const std::int64_t warmup = options.warmup_steps;
  require_decay("cosine_decay", initial, decay_steps);
  require_size("cosine_decay", "alpha", options.alpha);
  require_size("cosine_decay", "warmup_target", peak);
  if (warmup < 0) fail<ValueError>("cosine_decay: got {} warmup_steps, expected at least 0", warmup);
  if (warmup > 0 && !options.warmup_target) {
    fail<ValueError>("cosine_decay: got {} warmup_steps but no warmup_target; give the rate to warm up to",
                     warmup);
  }
  return [=, end = peak * options.alpha](const Tensor& step) {
    const Tensor progress = minimum((step - warmup) / decay_steps, 1);
    const Tensor decayed = end + (peak - end) / 2 * (1 + cos(std::numbers::pi * progress));
    return warmup == 0 ? decayed
                       : where(step < warmup, initial + (peak - initial) * (step / warmup), decayed);
  };
}

Schedule polynomial_decay(double initial, std::int64_t decay_steps, const PolynomialDecayOptions& options) {
  require_decay("polynomial_decay", initial, decay_steps);
  require_size("polynomial_decay", "end_learning_rate", options.end_learning_rate);
  require_size("polynomial_decay", "power", options.power);
  return [=, end = options.end_learning_rate](const Tensor& step) {
    const Tensor periods = step / decay_steps;
    const Tensor progress = options.cycle ? periods / maximum(ceil(periods), 1) : minimum(periods, 1);
    return end + (initial - end) * pow(1 - progress, options.power);
  };
}

Schedule piecewise_constant_decay(const std::vector<std::int64_t>& boundaries,
                                  const std::vector<double>& values) {
  if (values.size() != boundaries.size() + 1) {
    fail<ValueError>("piecewise_constant_decay: got {} values for {} boundaries, expected {}", values.size(),
                     boundaries.size(), boundaries.size() + 1);
  }
  if (const auto pair = std::ranges::adjacent_find(boundaries, std::greater_equal());
      pair != boundaries.end()) {
    fail<ValueError>("piecewise_constant_decay: got the boundary {} after {}, expected increasing boundaries",
                     pair[1], pair[0]);
  }
  for (const double value : values) require_size("piecewise_constant_decay", "a value", value);
  return [=](const Tensor& step) {
    Tensor rate = full({}, values.back(), {float64, step.device()});
    for (std::size_t i = boundaries.size(); i-- > 0;) rate = where(step <= boundaries[i], values[i], rate);
    return rate;
  };
}

}  // namespace tare::nn
