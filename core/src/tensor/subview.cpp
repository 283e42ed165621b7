#include "tensor/subview.h"

#include "autograd/node.h"
#include "replica/samples.h"
#include "runtime/fail.h"
#include "tensor/impl.h"
#include "tensor/lengths.h"

namespace tare {

Tensor subview(std::string_view op, const Tensor& x, const Range& range) {
  TensorSpec spec = spec_of(x);
  if (range.count != spec.shape[range.axis] || range.step != 1) require_no_micro_batch(op, x, range.axis);
  if (range.count > 0) spec.offset += range.start * spec.strides[range.axis];
  if (range.count > 1) spec.strides[range.axis] *= range.step;
  spec.shape[range.axis] = range.count;
  if (range.drop_axis) {
    spec.shape.erase(range.axis);
    spec.strides.erase(range.axis);
  }
  const Tensor view = move_sample_axis(alias(x, spec), x, [&](int axis) {
    return !range.drop_axis || axis < range.axis ? axis : axis == range.axis ? -1 : axis - 1;
  });
  if (const Tensor lengths = x.lengths(); lengths.defined() && range.axis < 2) {
    const bool keeps_batch = range.axis == 0 && !range.drop_axis;
    const bool keeps_time = !range.drop_axis && range.step == 1 && range.count == x.shape()[1];
    attach_lengths(view, keeps_batch ? subview(op, lengths, range) : keeps_time ? lengths : Tensor());
  }
  if (!needs_grad(x)) return view;
  attach_gradient(op, {&x, 1}, {&view, 1}, [](const Tensors& gradients) { return gradients; });
  TensorImpl::of(view).node->part = range;
  return view;
}

Tensor entry(std::string_view op, const Tensor& x, int axis, std::int64_t position) {
  axis = checked_axis(op, axis, x.shape());
  const std::int64_t extent = x.shape()[axis];
  if (position < -extent || position >= extent) {
    fail<IndexError>("{}: position {} is out of range for axis {} of {}", op, position, axis, x.shape());
  }
  return subview(op, x, {.axis = axis, .start = (position + extent) % extent, .count = 1, .drop_axis = true});
}

Tensor Tensor::operator[](std::int64_t position) const { return entry("operator[]", *this, 0, position); }

int checked_axis(std::string_view op, int axis, int rank, const Shape& shape) {
  if (axis < -rank || axis >= rank)
    fail<ShapeError>("{}: axis {} is out of range for the shape {}", op, axis, shape);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace tare
