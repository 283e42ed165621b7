#include "elementwise/apply.h"

#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "common/checks.h"
#include "dispatch/elementwise.h"
#include "tensor/precision.h"

namespace tare {
namespace {

DType promote(std::string_view op, DType a, DType b) {
  if (are_mixed(a, b)) return float32;
  if (is_floating(a) && is_floating(b)) require_same_type(op, a, b);
  if (is_floating(a) || b == boolean) return a;
  if (is_floating(b) || a == boolean) return b;
  return size_of(a) > size_of(b) ? a : b;
}

/// The tensors decide the type. A number matters only if it is of a higher kind: it turns bool into int64, or
/// an integer type into float32.
DType common_type(const Function& function, std::initializer_list<Operand> operands) {
  DType dtype = boolean;
  auto kind = function.rule == TypeRule::real ? Scalar::Kind::floating : Scalar::Kind::boolean;
  for (const Operand& operand : operands) {
    if (operand.number) {
      kind = std::max(kind, operand.number->kind());
    } else {
      dtype = promote(function.op, dtype, operand.tensor.dtype());
    }
  }
  if (kind == Scalar::Kind::floating && !is_floating(dtype)) return float32;
  return kind == Scalar::Kind::integer && dtype == boolean ? int64 : dtype;
}

}  // namespace

thread_local constinit const OperandCheck* operand_check = nullptr;

Tensor apply(const Function& function, std::initializer_list<Operand> operands, const Tensor& into) {
  Tensors inputs;
  inputs.reserve(operands.size());
  Shape shape;
  for (const Operand& operand : operands) {
    if (operand.number) continue;
    if (!operand.tensor.defined()) fail<ValueError>("{}: got an undefined tensor", function.op);
    shape = broadcast(function.op, shape, operand.tensor.shape());
    inputs.push_back(operand.tensor);
  }
  if (operand_check != nullptr) (*operand_check)(inputs);

  const DType dtype = common_type(function, operands);
  const bool is_predicate = function.rule == TypeRule::predicate;
  Elementwise op(function.op, function.name, dtype, shape, is_predicate ? boolean : dtype);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::optional<Scalar>& number = operands.begin()[i].number;
    if (number && !is_predicate) require_representable(function.op, *number, dtype);
    op.constants[i] = number;
  }
  return dispatch(op, inputs, into.defined() ? Tensors{into} : Tensors())[0];
}

Tensor sum_to(const Tensor& gradient, const Shape& shape) {
  if (gradient.shape() == shape) return gradient;
  std::vector<int> axes;
  for (int axis = -gradient.rank(); axis < 0; ++axis) {
    if (axis < -shape.rank() || shape[axis] != gradient.shape()[axis]) axes.push_back(axis);
  }
  return reshape(sum(gradient, axes), shape);
}

}  // namespace tare
