// Learning-rate schedules, which set the rate at every step. Any optimizer accepts a schedule in place of a
// number:
//
//   nn::AdamW adamw({.learning_rate = nn::cosine_decay(1e-3, 9000)});
//   nn::SGD sgd({.learning_rate = [](const Tensor& step) { return 0.1 * rsqrt(step + 1); }});
#pragma once

#include <tare/core/tensor.h>

#include <functional>
#include <utility>

namespace tare::nn {

/// A function that returns the learning rate for the next step. Its argument is the number of completed
/// steps, as a float64 scalar that starts at 0.
///
/// A schedule runs on the device, as part of the compiled step. It must therefore compute with tensor ops,
/// and must not read the value of any tensor.
using Schedule = std::function<Tensor(const Tensor& step)>;

/// A learning rate, which is either a constant or a Schedule. Both convert to it implicitly.
struct LearningRate {
  LearningRate(double number) : number(number) {}
  template <class Function>
    requires std::is_invocable_r_v<Tensor, Function&, const Tensor&>
  LearningRate(Function function) : schedule(std::move(function)) {}

  std::optional<double> number;  ///< The constant rate. It is empty if there is a schedule.
  Schedule schedule;             ///< The schedule. It is empty if the rate is constant.
};

/// Options for exponential_decay().
struct ExponentialDecayOptions {
  bool staircase = false;  ///< Rounds the exponent down, so the rate drops once every `decay_steps`.
};

/// Returns the schedule `initial * decay_rate^(step / decay_steps)`.
TARE_API Schedule exponential_decay(double initial, std::int64_t decay_steps, double decay_rate,
                                    const ExponentialDecayOptions& options = {});

/// Options for cosine_decay().
struct CosineDecayOptions {
  double alpha = 0;  ///< The final rate, as a fraction of the rate at which the decay starts.
  /// Adds a linear warm-up from the initial rate to this rate. The decay then starts from this rate.
  std::optional<double> warmup_target = {};
  /// The length of the warm-up, which comes before the `decay_steps`. It needs a `warmup_target`.
  std::int64_t warmup_steps = 0;
};

/// Returns a schedule that falls from `initial` along half a cosine wave for `decay_steps` steps, and then
/// stays at its final rate.
TARE_API Schedule cosine_decay(double initial, std::int64_t decay_steps,
                               const CosineDecayOptions& options = {});

/// Options for polynomial_decay().
struct PolynomialDecayOptions {
  double end_learning_rate = 1e-4;
  double power = 1;  ///< The exponent. The default gives a linear decay.
  /// Continues after `decay_steps` instead of staying at the end rate. The formula then divides `step` by the
  /// next multiple of `decay_steps`, so the rate jumps up and decays again.
  bool cycle = false;
};

/// Returns the schedule `end + (initial - end) * (1 - step /
/// decay_steps)^power`, where `end` is the option `end_learning_rate`. After `decay_steps` steps, the rate
/// stays at `end`.
TARE_API Schedule polynomial_decay(double initial, std::int64_t decay_steps,
                                   const PolynomialDecayOptions& options = {});

/// Returns a schedule that uses `values[i]` up to and including step `boundaries[i]`, and the last value
/// after the last boundary. The boundaries must increase, and there must be one more value than there are
/// boundaries.
TARE_API Schedule piecewise_constant_decay(const std::vector<std::int64_t>& boundaries,
                                           const std::vector<double>& values);

}  // namespace tare::nn
