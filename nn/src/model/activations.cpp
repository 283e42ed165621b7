// The built-in activation functions, and their lookup by name.
#include <tare/nn/functions.h>
#include <tare/ops/math.h>
#include <tare/ops/random.h>
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "elementwise/activations.h"
#include "model/omissions.h"
#include "tensor/precision.h"

namespace tare::nn {
namespace {

/// The branch that is not taken must not overflow either, or its gradient would be 0 times infinity.
Tensor exponential_below_zero(const Tensor& x, double alpha, double width = 1) {
  const Tensor negative = where(x > 0, 0, x);
  return where(x > 0, x, alpha * expm1(width == 1 ? negative : negative / width));
}

/// Returns `name`, followed by the arguments unless they are the defaults.
std::string name_with(std::string_view name, bool is_usual, double first, std::optional<double> second = {}) {
  if (!std::isfinite(first) || !std::isfinite(second.value_or(0)))
    fail<ValueError>("{}: got an argument that is NaN or infinite, expected finite numbers", name);
  return is_usual ? std::string(name)
         : second ? text("{}({}, {})", name, first, *second)
                  : text("{}({})", name, first);
}

void require_setting(bool holds, std::string_view name, std::string_view rule) {
  if (!holds) fail<ValueError>("{}: {}", name, rule);
}

std::string without_underscores(std::string name) {
  std::erase(name, '_');
  return name;
}

Tensor gated(std::string_view name, const Tensor& x, Tensor (*gate)(const Tensor&)) {
  if (x.rank() == 0 || x.shape()[-1] % 2 != 0)
    fail<ShapeError>("{}: got an input of shape {}, expected an even number of features to split in two",
                     name, x.shape());
  const Tensors halves = split(x, 2, -1);
  return halves[0] * gate(halves[1]);
}

}  // namespace

LeakyReLU::LeakyReLU(double negative_slope)
    : Activation(name_with("leaky_relu", negative_slope == 0.2, negative_slope),
                 [=](const Tensor& x) { return prelu(x, negative_slope); }) {}

ELU::ELU(double alpha)
    : Activation(name_with("elu", alpha == 1, alpha),
                 [=](const Tensor& x) { return exponential_below_zero(x, alpha); }) {}

CELU::CELU(double alpha)
    : Activation(name_with("celu", alpha == 1, alpha),
                 [=](const Tensor& x) { return exponential_below_zero(x, alpha, alpha); }) {
  require_setting(alpha != 0, name(), "alpha must not be 0");
}

Softplus::Softplus(double beta)
    : Activation(name_with("softplus", beta == 1, beta), [=](const Tensor& x) {
        return beta == 1 ? tare::softplus(x) : tare::softplus(beta * x) / beta;
      }) {
  require_setting(beta > 0, name(), "beta must be above 0");
}

// Unlike in clip(), an element on a bound gets no gradient.
HardTanh::HardTanh(double min_val, double max_val)
    : Activation(
          name_with("hard_tanh", min_val == -1 && max_val == 1, min_val, max_val),
          [=](const Tensor& x) { return where(x <= min_val, min_val, where(x >= max_val, max_val, x)); }) {
  require_setting(min_val <= max_val, name(), "min_val must not be above max_val");
}

HardShrink::HardShrink(double lambda)
    : Activation(name_with("hard_shrink", lambda == 0.5, lambda),
                 [=](const Tensor& x) { return where(abs(x) <= lambda, 0, x); }) {
  require_setting(lambda >= 0, name(), "lambda must be at least 0");
}

SoftShrink::SoftShrink(double lambda)
    : Activation(name_with("soft_shrink", lambda == 0.5, lambda),
                 [=](const Tensor& x) { return x - clip(x, -lambda, lambda); }) {
  require_setting(lambda >= 0, name(), "lambda must be at least 0");
}

Threshold::Threshold(double threshold, double value)
    : Activation(name_with("threshold", false, threshold, value),
                 [=](const Tensor& x) { return where(x <= threshold, value, x); }) {}

RReLU::RReLU(double lower, double upper)
    : Activation(name_with("rrelu", lower == 1.0 / 8 && upper == 1.0 / 3, lower, upper),
                 [=](const Tensor& x) {
                   if (!acts_as_in_training()) return prelu(x, (lower + upper) / 2);
                   return prelu(x, lower + (upper - lower) * random_uniform(x.shape(), like(x)));
                 }) {
  require_setting(lower <= upper, name(), "lower must not be above upper");
}

const Activation linear("linear", [](const Tensor& x) { return x; });
const Activation relu("relu", [](const Tensor& x) { return tare::relu(x); });
const Activation relu6("relu6", activations::relu6);
const Activation leaky_relu = LeakyReLU(0.2);
const Activation elu = ELU();
const Activation selu("selu", [](const Tensor& x) {
  return 1.0507009873554805 * exponential_below_zero(x, 1.6732632423543772);
});
const Activation gelu("gelu", activations::gelu);
const Activation gelu_tanh("gelu_tanh", activations::gelu_tanh);
const Activation silu("silu", activations::silu);
const Activation mish("mish", [](const Tensor& x) { return x * tare::tanh(tare::softplus(x)); });
const Activation softplus = Softplus();
const Activation softsign("softsign", [](const Tensor& x) { return x / (1 + abs(x)); });
// Probabilities stay in float32 under mixed precision, because 16 bits soon round them to exactly 0 or 1.
const Activation sigmoid("sigmoid", [](const Tensor& x) { return tare::sigmoid(raised(x)); });
const Activation hard_sigmoid("hard_sigmoid", [](const Tensor& x) { return relu6(x + 3) / 6; });
const Activation tanh("tanh", [](const Tensor& x) { return tare::tanh(x); });
const Activation softmax("softmax", [](const Tensor& x) { return tare::softmax(raised(x)); });
const Activation log_softmax("log_softmax", [](const Tensor& x) { return tare::log_softmax(raised(x)); });
const Activation celu = CELU();
const Activation hard_swish("hard_swish", [](const Tensor& x) { return x * relu6(x + 3) / 6; });
const Activation hard_tanh = HardTanh();
const Activation hard_shrink = HardShrink();
const Activation soft_shrink = SoftShrink();
const Activation tanh_shrink("tanh_shrink", [](const Tensor& x) { return x - tare::tanh(x); });
const Activation log_sigmoid("log_sigmoid", [](const Tensor& x) { return -tare::softplus(-x); });
const Activation softmin("softmin", [](const Tensor& x) { return softmax(-x); });
const Activation rrelu = RReLU();
const Activation glu("glu", [](const Tensor& x) { return gated("glu", x, tare::sigmoid); });
const Activation geglu("geglu", [](const Tensor& x) { return gated("geglu", x, activations::gelu); });
const Activation swiglu("swiglu", [](const Tensor& x) { return gated("swiglu", x, activations::silu); });

Activation ActivationRole::find(std::string_view name) {
  std::string known;
  for (const Activation* each :
       {&linear,      &relu,         &relu6,       &leaky_relu, &elu,         &selu,
        &gelu,        &gelu_tanh,    &silu,        &mish,       &softplus,    &softsign,
        &sigmoid,     &hard_sigmoid, &tanh,        &softmax,    &log_softmax, &glu,
        &geglu,       &swiglu,       &celu,        &hard_swish, &hard_tanh,   &hard_shrink,
        &soft_shrink, &tanh_shrink,  &log_sigmoid, &softmin,    &rrelu}) {
    // Underscores are ignored, because PyTorch spells most of these names as one word.
    if (without_underscores(each->name()) == without_underscores(std::string(name))) return *each;
    known += each->name() + ", ";
  }
  if (name == "swish") return silu;
  fail<ValueError>("there is no activation named '{}'; the available names are: {}swish", name, known);
}

}  // namespace tare::nn
