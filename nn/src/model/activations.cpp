#include <tare/nn/functions.h>
#include <tare/ops/math.h>
#include <tare/ops/softmax.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "elementwise/activations.h"
#include "tensor/precision.h"

namespace tare::nn {
namespace {

/// The branch that is not taken must not overflow either, or its gradient would be 0 times infinity.
Tensor exponential_below_zero(const Tensor& x, double alpha) {
  return where(x > 0, x, alpha * expm1(where(x > 0, 0, x)));
}

Tensor gated(std::string_view name, const Tensor& x, Tensor (*gate)(const Tensor&)) {
  if (x.rank() == 0 || x.shape()[-1] % 2 != 0)
    fail<ShapeError>("{}: got {}, expected an even number of features to split in two", name, x.shape());
  const Tensors halves = split(x, 2, -1);
  return halves[0] * gate(halves[1]);
}

}  // namespace

const Activation linear("linear", [](const Tensor& x) { return x; });
const Activation relu("relu", [](const Tensor& x) { return tare::relu(x); });
const Activation relu6("relu6", activations::relu6);
const Activation leaky_relu("leaky_relu", [](const Tensor& x) { return prelu(x, 0.2); });
const Activation elu("elu", [](const Tensor& x) { return exponential_below_zero(x, 1); });
const Activation selu("selu", [](const Tensor& x) {
  return 1.0507009873554805 * exponential_below_zero(x, 1.6732632423543772);
});
const Activation gelu("gelu", activations::gelu);
const Activation gelu_tanh("gelu_tanh", activations::gelu_tanh);
const Activation silu("silu", activations::silu);
const Activation mish("mish", [](const Tensor& x) { return x * tare::tanh(tare::softplus(x)); });
const Activation softplus("softplus", [](const Tensor& x) { return tare::softplus(x); });
const Activation softsign("softsign", [](const Tensor& x) { return x / (1 + abs(x)); });
// Probabilities stay in float32 under a mixed precision. In 16 bits they would soon be exactly 0 or 1.
const Activation sigmoid("sigmoid", [](const Tensor& x) { return tare::sigmoid(raised(x)); });
const Activation hard_sigmoid("hard_sigmoid", [](const Tensor& x) { return relu6(x + 3) / 6; });
const Activation tanh("tanh", [](const Tensor& x) { return tare::tanh(x); });
const Activation softmax("softmax", [](const Tensor& x) { return tare::softmax(raised(x)); });
const Activation log_softmax("log_softmax", [](const Tensor& x) { return tare::log_softmax(raised(x)); });
const Activation glu("glu", [](const Tensor& x) { return gated("glu", x, tare::sigmoid); });
const Activation geglu("geglu", [](const Tensor& x) { return gated("geglu", x, activations::gelu); });
const Activation swiglu("swiglu", [](const Tensor& x) { return gated("swiglu", x, activations::silu); });

Activation ActivationRole::find(std::string_view name) {
  std::string known;
  for (const Activation* each :
       {&linear,    &relu,    &relu6,       &leaky_relu, &elu,      &selu,    &gelu,
        &gelu_tanh, &silu,    &mish,        &softplus,   &softsign, &sigmoid, &hard_sigmoid,
        &tanh,      &softmax, &log_softmax, &glu,        &geglu,    &swiglu}) {
    if (each->name() == name) return *each;
    known += each->name() + ", ";
  }
  if (name == "swish") return silu;
  fail<ValueError>("there is no activation named '{}', only: {}swish", name, known);
}

}  // namespace tare::nn
