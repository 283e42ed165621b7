// Dispatches an element-wise function by name, after broadcasting its operands and promoting their types.
#pragma once

#include <tare/ops/math.h>

#include <functional>
#include <initializer_list>
#include <string_view>

namespace tare {

enum class TypeRule : std::uint8_t {
  common,     ///< The result has the operands' common type.
  real,       ///< The result has the common type, or float32 if that is not floating-point.
  predicate,  ///< The result is bool.
};

struct Function {
  std::string_view op;    ///< The name that users see in errors.
  std::string_view name;  ///< The name of the struct in functions.h.
  TypeRule rule = TypeRule::common;
};

/// While this is set, apply() passes it the tensors that it is about to broadcast together, and it may throw.
using OperandCheck = std::function<void(const Tensors& operands)>;
[[gnu::tls_model("initial-exec")]] extern thread_local constinit const OperandCheck* operand_check;

/// Runs the function without recording a gradient. If `into` is defined, the result is written there.
Tensor apply(const Function& function, std::initializer_list<Operand> operands, const Tensor& into = {});

/// Like apply(), for a function that computes a gradient. If an operand itself needs a gradient, each term of
/// the function runs as a separate, differentiable op.
Tensor apply_gradient(const Function& function, std::initializer_list<Operand> operands);

/// Sums the gradient of a result over the broadcast axes, to give the gradient of an operand of this shape.
Tensor sum_to(const Tensor& gradient, const Shape& shape);

}  // namespace tare
