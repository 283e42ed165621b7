// Functions of two operands, each with its gradients.
#include <tare/ops/math.h>
#include <tare/ops/softmax.h>

#include "autograd/copy.h"
#include "autograd/node.h"
#include "common/checks.h"
#include "elementwise/apply.h"
#include "tensor/impl.h"
#include "tensor/precision.h"

namespace tare {
namespace {

constexpr Function add{"add", "Add"};
constexpr Function subtract{"subtract", "Subtract"};
constexpr Function multiply{"multiply", "Multiply"};
constexpr Function divide{"divide", "Divide", TypeRule::real};

enum KeptOperands : std::uint8_t { nothing = 0, first = 1, second = 2, both = 3 };

/// How to compute one operand's gradient before it is summed over the broadcast axes, and which operands that
/// reads.
struct Partial {
  KeptOperands reads;
  Tensor (*gradient)(const Tensor& g, const Operand& a, const Operand& b);
};

/// What the backward pass saves of an operand.
struct Kept {
  Kept(const Operand& operand, bool is_read)
      : number(operand.number),
        saved(save_if(is_read && !number, operand.tensor)),
        wanted(needs_grad(operand.tensor)) {
    if (wanted) shape = operand.tensor.shape();
  }
  Operand get() const { return saved ? Operand(saved.get()) : Operand(number.value_or(0)); }

  std::optional<Scalar> number;
  Saved saved;
  bool wanted;
  Shape shape;
};

Tensor binary(const Function& function, const Operand& a, const Operand& b, Partial of_a, Partial of_b) {
  Tensor y = apply(function, {a, b});
  if (!needs_grad(a.tensor) && !needs_grad(b.tensor)) return y;
  const unsigned reads =
      (needs_grad(a.tensor) ? of_a.reads : nothing) | (needs_grad(b.tensor) ? of_b.reads : nothing);
  attach_fixed_gradient(
      function.op, Tensors{a.tensor, b.tensor}, {&y, 1},
      [=, a = Kept(a, (reads & first) != 0), b = Kept(b, (reads & second) != 0)](const Tensors& g) {
        return Tensors{a.wanted ? sum_to(of_a.gradient(g[0], a.get(), b.get()), a.shape) : Tensor(),
                       b.wanted ? sum_to(of_b.gradient(g[0], a.get(), b.get()), b.shape) : Tensor()};
      });
  return y;
}

constexpr Partial unchanged{nothing, [](auto& g, auto&, auto&) { return g; }};

Tensor if_larger(const Tensor& g, const Operand& own, const Operand& other) {
  return apply_gradient({"maximum_gradient", "MaximumGradient"}, {g, own, other});
}
constexpr Partial if_first_is_larger{both, if_larger};
constexpr Partial if_second_is_larger{both, [](auto& g, auto& a, auto& b) { return if_larger(g, b, a); }};

Tensor as_tensor(const Operand& operand, const Tensor& model) {
  return operand.number ? full({}, *operand.number, like(model)) : operand.tensor.to(model.dtype());
}

Tensor compare(std::string_view op, std::string_view name, const Operand& a, const Operand& b) {
  return apply({op, name, TypeRule::predicate}, {a, b});
}

const Tensor& in_place(const Function& function, Tensor (*anew)(const Operand&, const Operand&),
                       const Tensor& x, const Operand& other) {
  require_writable(function.op, x, needs_grad(other.tensor));
  if (other.tensor.defined() && x.dtype() != float32 && are_mixed(x.dtype(), other.tensor.dtype()))
    return in_place(function, anew, x, lowered(other.tensor));
  if (needs_grad(x) || needs_grad(other.tensor)) {
    const Tensor before = x.clone();  // The backward pass may need the old value.
    return x.copy_from(anew(before, other.tensor.is(x) ? before : other));
  }
  apply(function, {x, other.tensor.defined() ? safe_to_read(other.tensor, x) : other}, x);
  return x;  // NOLINT(bugprone-return-const-ref-from-parameter): as every compound assignment does.
}

}  // namespace

Tensor operator+(const Operand& a, const Operand& b) { return binary(add, a, b, unchanged, unchanged); }

Tensor operator-(const Operand& a, const Operand& b) {
  return binary(subtract, a, b, unchanged, {nothing, [](auto& g, auto&, auto&) { return -g; }});
}

Tensor operator*(const Operand& a, const Operand& b) {
  return binary(multiply, a, b, {second, [](auto& g, auto&, auto& b) { return g * b; }},
                {first, [](auto& g, auto& a, auto&) { return g * a; }});
}

Tensor operator/(const Operand& a, const Operand& b) {
  return binary(divide, a, b, {second, [](auto& g, auto&, auto& b) { return g / b; }},
                {both, [](auto& g, auto& a, auto& b) { return -(g / b) * (a / b); }});
}

Tensor floor_divide(const Operand& a, const Operand& b) {
  constexpr Partial flat{nothing, [](auto& g, auto&, auto&) { return zeros(g.shape(), like(g)); }};
  return binary({"floor_divide", "FloorDivide"}, a, b, flat, flat);
}

Tensor remainder(const Operand& a, const Operand& b) {
  return binary({"remainder", "Remainder"}, a, b, unchanged,
                {both, [](auto& g, auto& a, auto& b) { return -g * floor_divide(a, b); }});
}

Tensor pow(const Operand& base, const Operand& exponent) {
  // Where the formulas give 0 times infinity, the limit is 0. The inner where() keeps second derivatives
  // finite there too.
  const auto of_base = [](const Tensor& g, const Operand& a, const Operand& b) {
    const Tensor n = as_tensor(b, g);
    return where(n == 0, 0, g * n * pow(a, where(n == 0, 0, n - 1)));
  };
  const auto of_exponent = [](const Tensor& g, const Operand& a, const Operand& b) {
    const Tensor is_zero = as_tensor(a, g) == 0, x = where(is_zero, 1, as_tensor(a, g));
    return where(is_zero, 0, g * pow(x, b) * log(x));
  };
  return binary({"pow", "Power", TypeRule::real}, base, exponent, {both, of_base}, {both, of_exponent});
}

Tensor maximum(const Operand& a, const Operand& b) {
  return binary({"maximum", "Maximum"}, a, b, if_first_is_larger, if_second_is_larger);
}

Tensor minimum(const Operand& a, const Operand& b) {
  return binary({"minimum", "Minimum"}, a, b, if_second_is_larger, if_first_is_larger);
}

Tensor clip(const Tensor& x, const Operand& low, const Operand& high) {
  Tensor y = apply({"clip", "Clip"}, {x, low, high});
  if (!needs_grad(x) && !needs_grad(low.tensor) && !needs_grad(high.tensor)) return y;
  attach_fixed_gradient(
      "clip", Tensors{x, low.tensor, high.tensor}, {&y, 1},
      [x = Kept(x, true), low = Kept(low, true), high = Kept(high, true)](const Tensors& g) {
        const Operand value = x.get(), bottom = low.get(), top = high.get();
        const auto share = [&](const Kept& of, const Tensor& chosen) {
          return sum_to(where(chosen, g[0], 0), of.shape);
        };
        return Tensors{x.wanted ? share(x, logical_and(value >= bottom, value <= top)) : Tensor(),
                       low.wanted ? share(low, logical_and(value < bottom, bottom <= top)) : Tensor(),
                       high.wanted ? share(high, logical_or(value > top, bottom > top)) : Tensor()};
      });
  return y;
}

Tensor operator==(const Operand& a, const Operand& b) { return compare("equal", "Equal", a, b); }
Tensor operator!=(const Operand& a, const Operand& b) { return compare("not_equal", "NotEqual", a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return compare("less", "Less", a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare("less_equal", "LessEqual", a, b); }
Tensor operator>(const Operand& a, const Operand& b) { return compare("greater", "Less", b, a); }
Tensor operator>=(const Operand& a, const Operand& b) { return compare("greater_equal", "LessEqual", b, a); }
Tensor logical_and(const Operand& a, const Operand& b) { return compare("logical_and", "And", a, b); }
Tensor logical_or(const Operand& a, const Operand& b) { return compare("logical_or", "Or", a, b); }

Tensor prelu(const Tensor& x, const Operand& slope) {
  const auto of_x = [](const Tensor& g, const Operand& a, const Operand& b) {
    return apply_gradient({"prelu", "PreluGradient"}, {g, a, b});
  };
  return binary({"prelu", "Prelu", TypeRule::real}, x, slope, {both, of_x},
                {first, [](auto& g, auto& a, auto&) { return g * minimum(a, 0); }});
}

Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets) {
  require_floating("binary_cross_entropy", logits.dtype());
  if (logits.shape() != targets.shape()) {
    fail<ShapeError>(
        "binary_cross_entropy: got logits of {} and targets of {}, expected the same shape; reshape the "
        "targets",
        logits.shape(), targets.shape());
  }
  if (const std::string_view squashed_by = TensorImpl::of(logits).squashed_by; !squashed_by.empty()) {
    fail<ValueError>(
        "binary_cross_entropy: got the output of {0}, expected logits; remove that {0}, or use "
        "nn::BinaryCrossEntropy({{.from_logits = false}})",
        squashed_by);
  }
  return binary({"binary_cross_entropy", "LogisticLoss"}, logits, targets,
                {both, [](auto& g, auto& a, auto& b) { return g * (sigmoid(a.tensor) - b); }},
                {first, [](auto& g, auto& a, auto&) { return -g * a; }});
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  if (condition.dtype() != boolean) {
    fail<TypeError>("where: got a condition of {}, expected bool; compare it, as in x != 0",
                    condition.dtype());
  }
  Tensor y = apply({"where", "Where"}, {condition, a, b});
  if (!needs_grad(a.tensor) && !needs_grad(b.tensor)) return y;
  attach_fixed_gradient("where", Tensors{a.tensor, b.tensor}, {&y, 1},
                        [mask = Saved(condition), a = Kept(a, false), b = Kept(b, false)](const Tensors& g) {
                          return Tensors{a.wanted ? sum_to(where(mask.get(), g[0], 0), a.shape) : Tensor(),
                                         b.wanted ? sum_to(where(mask.get(), 0, g[0]), b.shape) : Tensor()};
                        });
  return y;
}

const Tensor& operator+=(const Tensor& x, const Operand& other) { return in_place(add, operator+, x, other); }
const Tensor& operator-=(const Tensor& x, const Operand& other) {
  return in_place(subtract, operator-, x, other);
}
const Tensor& operator*=(const Tensor& x, const Operand& other) {
  return in_place(multiply, operator*, x, other);
}
const Tensor& operator/=(const Tensor& x, const Operand& other) {
  return in_place(divide, operator/, x, other);
}

}  // namespace tare
