#include "dispatch/elementwise.h"

#include <cmath>

#include "base/fail.h"

namespace tare {

Shape broadcast(std::string_view op, const Shape& a, const Shape& b) {
  if (a.rank() == 0 || a == b) return b;
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      fail<ShapeError>(
          "{}: the shapes {} and {} do not broadcast; from the right, extents must be equal or 1", op, a, b);
    }
    result[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  return result;
}

TensorSpec broadcast_spec(std::string_view op, const TensorSpec& spec, const Shape& shape) {
  if (broadcast(op, spec.shape, shape) != shape) {
    fail<ShapeError>("{}: the shape {} does not broadcast to {}", op, spec.shape, shape);
  }
  TensorSpec stretched{spec.dtype, shape, shape, spec.offset};
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    const bool repeats = axis < -spec.shape.rank() || spec.shape[axis] == 1;
    stretched.strides[axis] = repeats ? 0 : spec.strides[axis];
  }
  return stretched;
}

void Elementwise::attributes(Attributes& list) const {
  constexpr std::array names = {"first", "second", "third"};
  list.add("function", function).add("in", to_string(compute));
  for (int i = 0; i < max_arity; ++i) {
    const std::optional<Scalar>& constant = constants[i];
    if (constant && constant->kind() == Scalar::Kind::floating) list.add(names[i], constant->as<double>());
    if (constant && constant->kind() != Scalar::Kind::floating)
      list.add(names[i], constant->as<std::int64_t>());
  }
}

Specs Elementwise::infer(const Specs& inputs) const {
  for (const TensorSpec& input : inputs) {
    if (input.shape != shape) broadcast_spec(op, input, shape);
  }
  return {TensorSpec::dense(shape, result)};
}

std::vector<int> Elementwise::row_axes(const Signature& signature, std::int64_t rows) const {
  int leading = 0;
  std::int64_t positions = 1;
  while (positions % rows != 0 && leading < shape.rank()) positions *= shape[leading++];
  std::vector<int> axes = first_axes(signature, positions, rows);
  for (std::size_t i = 0; i + 1 < axes.size(); ++i) {
    const Shape& own = signature.inputs[i].shape;
    const std::int64_t own_positions =
        own.slice(0, std::max(own.rank() - shape.rank() + leading, 0)).elements();
    if (own_positions == 1)
      axes[i] = whole;
    else if (own_positions != positions)
      return {};
  }
  return axes;
}

std::shared_ptr<const Op> Elementwise::for_rows(std::int64_t /*count*/, std::int64_t /*rows*/,
                                                const Shape& part) const {
  auto smaller = std::make_shared<Elementwise>(*this);
  smaller->shape = part;
  return smaller;
}

void require_representable(std::string_view op, Scalar value, DType dtype) {
  if (is_floating(dtype) || dtype == boolean) return;
  if (dtype == int64 && value.kind() != Scalar::Kind::floating) return;
  const double high = dtype == uint8 ? 256 : dtype == int32 ? 0x1p31 : 0x1p63;
  const double low = dtype == uint8 ? 0 : -high;
  const auto number = value.as<double>();
  if (!(number >= low && number < high) || number != std::trunc(number)) {
    fail<TypeError>("{}: {} cannot hold the value {}; convert the tensor with to()", op, dtype, value);
  }
}

}  // namespace tare
