// Functions of one tensor, each with its gradient.
#include <tare/ops/math.h>

#include <numbers>

#include "autograd/node.h"
#include "common/logits.h"
#include "elementwise/activations.h"
#include "elementwise/apply.h"
#include "tensor/impl.h"

namespace tare {
namespace {

constexpr TypeRule real = TypeRule::real;

/// Which tensor is saved to compute the gradient. Saving the result is often free, because the next op saves
/// it too.
enum class Keep : std::uint8_t { nothing, input, result };
using Gradient = Tensor (*)(const Tensor& g, const Tensor& kept);

Tensor unary(const Function& function, const Tensor& x, Keep keep, Gradient gradient) {
  Tensor y = apply(function, {x});
  if (!needs_grad(x)) return y;
  if (keep == Keep::result) return note_gradient_from_output(function.op, x, y, gradient);
  const Saved kept = keep == Keep::input ? Saved(x) : Saved();
  return note_gradient(function.op, x, y,
                       [=](const Tensor& g) { return gradient(g, kept ? kept.get() : Tensor()); });
}

/// Applies floor, ceil or round, whose gradient is 0. Integers are just copied.
Tensor rounding(const Function& function, const Tensor& x) {
  if (!is_floating(x.dtype())) return x.clone();
  return unary(function, x, Keep::nothing, [](auto& g, auto&) { return zeros(g.shape(), like(g)); });
}

}  // namespace

Tensor operator-(const Tensor& x) {
  return unary({"negative", "Negative"}, x, Keep::nothing, [](auto& g, auto&) { return -g; });
}
Tensor abs(const Tensor& x) {
  return unary({"abs", "Abs"}, x, Keep::input, [](auto& g, auto& x) { return g * sign(x); });
}
Tensor sign(const Tensor& x) {
  return unary({"sign", "Sign"}, x, Keep::nothing, [](auto& g, auto&) { return zeros(g.shape(), like(g)); });
}
Tensor square(const Tensor& x) {
  return unary({"square", "Square"}, x, Keep::input, [](auto& g, auto& x) { return 2 * g * x; });
}
Tensor sqrt(const Tensor& x) {
  return unary({"sqrt", "Sqrt", real}, x, Keep::result, [](auto& g, auto& y) { return g / (2 * y); });
}
Tensor rsqrt(const Tensor& x) {
  return unary({"rsqrt", "Rsqrt", real}, x, Keep::result,
               [](auto& g, auto& y) { return -0.5 * g * y * y * y; });
}
Tensor exp(const Tensor& x) {
  return unary({"exp", "Exp", real}, x, Keep::result, [](auto& g, auto& y) { return g * y; });
}
Tensor expm1(const Tensor& x) {
  return unary({"expm1", "Expm1", real}, x, Keep::input, [](auto& g, auto& x) { return g * exp(x); });
}
Tensor log(const Tensor& x) {
  return unary({"log", "Log", real}, x, Keep::input, [](auto& g, auto& x) { return g / x; });
}
Tensor log1p(const Tensor& x) {
  return unary({"log1p", "Log1p", real}, x, Keep::input, [](auto& g, auto& x) { return g / (x + 1); });
}
Tensor sin(const Tensor& x) {
  return unary({"sin", "Sin", real}, x, Keep::input, [](auto& g, auto& x) { return g * cos(x); });
}
Tensor cos(const Tensor& x) {
  return unary({"cos", "Cos", real}, x, Keep::input, [](auto& g, auto& x) { return -g * sin(x); });
}
Tensor tanh(const Tensor& x) {
  return unary({"tanh", "Tanh", real}, x, Keep::result,
               [](auto& g, auto& y) { return apply_gradient({"tanh_gradient", "TanhGradient"}, {g, y}); });
}
Tensor sigmoid(const Tensor& x) {
  Tensor result = unary({"sigmoid", "Sigmoid", real}, x, Keep::result, [](auto& g, auto& y) {
    return apply_gradient({"sigmoid_gradient", "SigmoidGradient"}, {g, y});
  });
  TensorImpl::of(result).squashed_by = "sigmoid";
  return with_logits(result, x);
}
Tensor relu(const Tensor& x) {
  return unary({"relu", "Relu"}, x, Keep::result,
               [](auto& g, auto& y) { return apply_gradient({"relu_gradient", "ReluGradient"}, {g, y}); });
}
Tensor activations::relu6(const Tensor& x) {
  if (!is_floating(x.dtype())) return minimum(relu(x), 6);
  return unary({"relu6", "Relu6"}, x, Keep::result,
               [](auto& g, auto& y) { return apply_gradient({"relu6_gradient", "Relu6Gradient"}, {g, y}); });
}
Tensor activations::gelu(const Tensor& x) {
  return unary({"gelu", "Gelu", real}, x, Keep::input,
               [](auto& g, auto& x) { return apply_gradient({"gelu_gradient", "GeluGradient"}, {g, x}); });
}
Tensor activations::gelu_tanh(const Tensor& x) {
  return unary({"gelu_tanh", "GeluTanh", real}, x, Keep::input, [](auto& g, auto& x) {
    return apply_gradient({"gelu_tanh_gradient", "GeluTanhGradient"}, {g, x});
  });
}
Tensor activations::silu(const Tensor& x) {
  return unary({"silu", "Silu", real}, x, Keep::input,
               [](auto& g, auto& x) { return apply_gradient({"silu_gradient", "SiluGradient"}, {g, x}); });
}
Tensor softplus(const Tensor& x) {
  return unary({"softplus", "Softplus", real}, x, Keep::input,
               [](auto& g, auto& x) { return g * sigmoid(x); });
}
Tensor erf(const Tensor& x) {
  return unary({"erf", "Erf", real}, x, Keep::input,
               [](auto& g, auto& x) { return g * (2 * std::numbers::inv_sqrtpi) * exp(-square(x)); });
}
Tensor lgamma(const Tensor& x) {
  return unary({"lgamma", "Lgamma", real}, x, Keep::input,
               [](auto& g, auto& x) { return g * apply_gradient({"digamma", "Digamma"}, {x}); });
}

Tensor floor(const Tensor& x) { return rounding({"floor", "Floor"}, x); }
Tensor ceil(const Tensor& x) { return rounding({"ceil", "Ceil"}, x); }
Tensor round(const Tensor& x) { return rounding({"round", "Round"}, x); }

Tensor logical_not(const Tensor& x) { return apply({"logical_not", "Equal", TypeRule::predicate}, {x, 0}); }
Tensor isnan(const Tensor& x) { return apply({"isnan", "NotEqual", TypeRule::predicate}, {x, x}); }
Tensor isinf(const Tensor& x) { return apply({"isinf", "IsInf", TypeRule::predicate}, {x}); }
Tensor isfinite(const Tensor& x) { return apply({"isfinite", "IsFinite", TypeRule::predicate}, {x}); }

}  // namespace tare
