// Learning rates that change as training goes on. Any optimizer takes one in place of a number:
//
//   nn::AdamW adamw({.learning_rate = nn::cosine_decay(1e-3, 9000)});
//   nn::SGD sgd({.learning_rate = [](const Tensor& step) { return 0.1 * rsqrt(step + 1); }});
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <utility>

namespace tare::nn {

/// From the number of steps done, a float64 scalar that starts at 0, to the rate of the next step. It runs on
/// the device as a part of the step, so a compiled step follows it; it must compute with tensors and read
/// none.
using Schedule = std::function<Tensor(const Tensor& step)>;

/// A number or a schedule.
struct LearningRate {
  LearningRate(double number) : number(number) {}
  template <class Function>
    requires std::is_invocable_r_v<Tensor, Function&, const Tensor&>
  LearningRate(Function function) : schedule(std::move(function)) {}

  std::optional<double> number;
  Schedule schedule;
};

struct ExponentialDecayOptions {
  bool staircase = false;  ///< Round the exponent down.
};

/// initial * decay_rate ^ (step / decay_steps)
TARE_API Schedule exponential_decay(double initial, std::int64_t decay_steps, double decay_rate,
                                    const ExponentialDecayOptions& options = {});

struct CosineDecayOptions {
  double alpha = 0;  ///< The final rate, as a share of the one from which the decay starts.
  /// If given, the rate first goes in a straight line to this, in `warmup_steps`, and then decays from there.
  std::optional<double> warmup_target = {};
  std::int64_t warmup_steps = 0;
};

/// Falls along half a period of a cosine for `decay_steps`, and then stays.
TARE_API Schedule cosine_decay(double initial, std::int64_t decay_steps,
                               const CosineDecayOptions& options = {});

struct PolynomialDecayOptions {
  double end_learning_rate = 1e-4;
  double power = 1;
  bool cycle =
      false;  ///< Instead of staying at the end, aim each time for the next multiple of `decay_steps`.
};

/// end + (initial - end) * (1 - step / decay_steps) ^ power
TARE_API Schedule polynomial_decay(double initial, std::int64_t decay_steps,
                                   const PolynomialDecayOptions& options = {});

/// values[i] up to and including step boundaries[i], and one more value for the steps after them.
TARE_API Schedule piecewise_constant_decay(const std::vector<std::int64_t>& boundaries,
                                           const std::vector<double>& values);

}  // namespace tare::nn
