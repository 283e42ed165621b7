// A single op represents every element-wise function, including copies and casts. It loads each operand,
// converts it to the compute type, applies the function, then converts and stores the result. The functions
// are defined by name in ops/. Core itself uses four of them: Identity, Add, Multiply and Divide.
#pragma once

#include <array>
#include <optional>

#include "dispatch/divisible.h"

namespace tare {

/// Returns the type that kernels compute in: float32 for the 16-bit types, and int64 for all integers and
/// bool.
constexpr DType compute_type(DType dtype) {
  if (!is_floating(dtype)) return int64;
  return dtype == float64 ? float64 : float32;
}

/// Returns the shape that `a` and `b` broadcast to, by NumPy's rule.
Shape broadcast(std::string_view op, const Shape& a, const Shape& b);

/// Returns `spec` broadcast to `shape`, with a stride of 0 on each axis that repeats.
TARE_BACK_END_API TensorSpec broadcast_spec(std::string_view op, const TensorSpec& spec, const Shape& shape);

struct TARE_BACK_END_API Elementwise : Op, Divisible {
  static constexpr int max_arity = 3;

  Elementwise(std::string_view op, std::string_view function, DType compute, const Shape& shape, DType result)
      : op(op), function(function), compute(compute_type(compute)), shape(shape), result(result) {}

  std::string_view name() const override { return op; }
  void attributes(Attributes& list) const override;
  Traits traits() const override { return {.differentiable = false, .strided = true, .cheap = true}; }
  Specs infer(const Specs& inputs) const override;
  AxisMap axes(const Signature& signature, int input) const override {
    const int rank = signature.inputs[input].shape.rank();
    return AxisMap::kept(rank, shape.rank() - rank);
  }
  std::vector<int> row_axes(const Signature& signature, std::int64_t rows) const override;
  std::shared_ptr<const Op> for_rows(std::int64_t count, std::int64_t rows, const Shape& part) const override;
  bool may_overwrite(int /*input*/, int /*output*/) const override { return true; }
  std::size_t workspace_bound(const Signature& /*signature*/) const override { return 0; }

  std::string_view op;
  std::string_view function;
  DType compute;
  Shape shape;
  DType result;
  /// The function's constant operands. The op's inputs fill the remaining positions, in order.
  std::array<std::optional<Scalar>, max_arity> constants = {};
};

/// Throws a TypeError unless a tensor of `dtype` can hold `value`. Floating-point types may round it.
void require_representable(std::string_view op, Scalar value, DType dtype);

}  // namespace tare
