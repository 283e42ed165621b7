#include "autograd/subview.h"

#include "autograd/node.h"
#include "base/fail.h"
#include "tensor/axes.h"
#include "tensor/counts.h"
#include "tensor/impl.h"
#include "tensor/split.h"
#include "tensor/tracer.h"

namespace tare {

namespace {

/// Returns the axis labels for a range of `x`. Slicing the batch axis slices the lengths too, and selecting a
/// single sequence drops them. Slicing the time axis needs arithmetic on the lengths, which the caller does.
AxisLabels labels_for(std::string_view op, const Tensor& x, const Range& range) {
  AxisLabels labels = labels_of(x);
  if (labels.channels.axis == range.axis && labels.channels.is_whole(x.shape()))
    labels.channels = range.drop_axis ? AxisPlace() : AxisPlace{range.axis, range.count};
  // After a concat, an axis may hold all the samples several times over. Cutting between two such rounds does
  // not mix samples.
  const std::int64_t round = labels.samples.extent * labels.samples.inner;
  const bool keeps_rounds =
      range.step == 1 && !range.drop_axis &&
      (round == 0 || (range.count > 0 && range.start % round == 0 && range.count % round == 0));
  if (labels.samples.axis == range.axis && !keeps_rounds) {
    if (this_thread.split != nullptr) this_thread.split->note_mixing(op, x);
    labels.samples = {};
  }
  labels.padded.clear();
  for (PaddedAxis padded : padded_axes(x)) {
    const bool cuts_time = padded.time.axis == range.axis;
    const bool cuts_batch = padded.batch.axis == range.axis && !padded.is_count();
    if ((cuts_batch && !padded.batch.is_whole(x.shape())) || (cuts_time && !padded.time.is_whole(x.shape())))
      refuse_padding(op, x);
    if (cuts_time || (cuts_batch && range.drop_axis)) continue;
    if (cuts_batch) {
      padded.lengths = subview(op, padded.lengths, {0, range.start, range.count, range.step});
      padded.batch.extent = range.count;
    }
    labels.padded.push_back(std::move(padded));
  }
  return labels;
}

}  // namespace

Tensor subview(std::string_view op, const Tensor& x, const Range& range) {
  TensorSpec spec = spec_of(x);
  const bool is_all = range.count == spec.shape[range.axis] && range.step == 1 && !range.drop_axis;
  AxisMap map = AxisMap::kept(x.rank());
  for (int axis = range.axis; axis < x.rank() && range.drop_axis; ++axis)
    map.set(axis, axis == range.axis ? AxisMap::reduced : axis - 1);
  if (range.count > 0) spec.offset += range.start * spec.strides[range.axis];
  if (range.count > 1) spec.strides[range.axis] *= range.step;
  spec.shape[range.axis] = range.count;
  if (range.drop_axis) {
    spec.shape.erase(range.axis);
    spec.strides.erase(range.axis);
  }
  const bool keeps_labels = is_all || TensorImpl::of(x).labels == nullptr || this_thread.ignores_axes;
  Tensor part = view(op, keeps_labels ? x : with_labels(x.detach(), labels_for(op, x, range)), spec, map);
  if (Tracer* tracer = range.drop_axis ? exporting_tracer() : nullptr)
    tracer->add_view("select", x, part, {range.axis, range.start});
  if (!needs_grad(x)) return part;
  attach_fixed_gradient(op, {&x, 1}, {&part, 1}, [](const Tensors& gradients) { return gradients; });
  TensorImpl::of(part).node->part = range;
  return part;
}

Tensor entry(std::string_view op, const Tensor& x, int axis, std::int64_t position) {
  axis = checked_axis(op, axis, x.shape());
  const std::int64_t extent = x.shape()[axis];
  if (position < -extent || position >= extent) {
    fail<IndexError>("{}: position {} is out of range for axis {} of {}", op, position, axis, x.shape());
  }
  for (const PaddedAxis& padded : padded_axes(x)) {
    if (padded.time.axis == axis && position < 0) refuse_padding(op, x);
    if (padded.time.axis == axis) require_used_row(op, padded, position);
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
