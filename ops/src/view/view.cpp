// Reshapes, transposes and broadcasts. A view launches no kernel: it is a new spec over the same storage,
// with a gradient that undoes the change.
#include <tare/ops/view.h>

#include <tare/ops/math.h>
#include <numeric>

#include "autograd/node.h"
#include "autograd/subview.h"
#include "base/fail.h"
#include "dispatch/elementwise.h"
#include "elementwise/apply.h"
#include "sequence/padding.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"
#include "view/restride.h"

namespace tare {
namespace {

Shape resolved(const Shape& from, Shape to) {
  const auto unknowns = std::ranges::count(to, -1);
  if (unknowns > 1 || std::ranges::any_of(to, [](std::int64_t extent) { return extent < -1; })) {
    fail<ShapeError>(
        "reshape: got the shape {}, but only one extent may be -1, and the others must not be negative", to);
  }
  if (const std::int64_t known = -to.elements(); unknowns == 1 && known > 0 && from.elements() % known == 0) {
    to[static_cast<int>(std::ranges::find(to, -1) - to.begin())] = from.elements() / known;
  }
  // If an empty batch stays the first axis, the -1 is inferred from the shape of one sample.
  if (std::ranges::count(to, -1) == 1 && from.rank() > 0 && from[0] == 0 && to[0] == 0)
    return join({0}, resolved(from.slice(1, from.rank()), to.slice(1, to.rank())));
  if (to.elements() != from.elements() || std::ranges::count(to, -1) > 0) {
    fail<ShapeError>("reshape: cannot turn {}, with {} elements, into {}", from, from.elements(), to);
  }
  return to;
}

std::vector<int> all_axes(const Tensor& x) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Tensor reshaped_view(const Tensor& x, const Shape& shape, const std::optional<AxisMap>& map) {
  const std::optional<TensorSpec> spec = restrided(spec_of(x), shape);
  if (!spec) return reshaped_view(x.contiguous(), shape, map);
  return note_gradient("reshape", x, view("reshape", x, *spec, map),
                       [from = x.shape()](const Tensor& g) { return reshape(g, from); });
}

/// Adjusts the lengths for a reshape that stacks neighbouring time steps, such as to [batch, time / 2, 2 *
/// features]. Any other reshape that splits a padded axis is left unchanged here, and refused later.
Tensor with_steps_grouped(const Tensor& x, const Shape& to) {
  AxisLabels labels = labels_of(x);
  bool has_changed = false;
  for (auto& [lengths, batch, time] : labels.padded) {
    for (std::int64_t group = 2; group <= time.extent && !reshaped(time, x.shape(), to); ++group) {
      const AxisPlace coarse{time.axis, time.extent / group, time.inner * group};
      if (time.extent % group != 0 || !reshaped(coarse, x.shape(), to)) continue;
      time = coarse;
      lengths = floor_divide(lengths + (group - 1), group);
      has_changed = true;
    }
  }
  return has_changed ? relabelled(fill_padding(x), std::move(labels)) : x;
}

}  // namespace

// Working from the last axis, each new axis takes its extent out of a run of old axes that are evenly spaced
// in memory.
std::optional<TensorSpec> restrided(const TensorSpec& from, const Shape& shape) {
  TensorSpec to = TensorSpec::dense(shape, from.dtype);
  to.offset = from.offset;
  if (from.is_contiguous()) return to;

  int source = from.shape.rank();
  std::int64_t left = 1;    // The number of the run's elements that no new axis has taken yet.
  std::int64_t stride = 1;  // The spacing of those elements.
  for (int axis = shape.rank(); axis-- > 0;) {
    while (left % shape[axis] != 0) {
      if (from.shape[--source] == 1) continue;
      if (left == 1) stride = from.strides[source];
      if (from.strides[source] != stride * left) return std::nullopt;
      left *= from.shape[source];
    }
    to.strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return to;
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  const Shape to = resolved(x.shape(), shape);
  return reshaped_view(padded_axes(x).empty() ? x : with_steps_grouped(x, to), to, std::nullopt);
}

Tensor flatten(const Tensor& x, int first_axis) {
  const int axis = first_axis == x.rank() ? first_axis : checked_axis("flatten", first_axis, x.shape());
  return reshape(x, join(x.shape().slice(0, axis), {x.shape().slice(axis, x.rank()).elements()}));
}

Tensor expand_dims(const Tensor& x, int axis) {
  Shape shape = x.shape();
  axis = checked_axis("expand_dims", axis, x.rank() + 1, shape);
  shape.insert(axis, 1);
  AxisMap map = AxisMap::kept(x.rank(), 1);
  for (int before = 0; before < axis; ++before) map.set(before, before);
  return reshaped_view(x, shape, map);
}

Tensor squeeze(const Tensor& x, int axis) {
  Shape shape = x.shape();
  if (shape[checked_axis("squeeze", axis, shape)] != 1) {
    fail<ShapeError>("squeeze: axis {} of {} has an extent of {}, expected 1", axis, shape, shape[axis]);
  }
  axis = checked_axis("squeeze", axis, shape);
  const AxisLabels& labels = labels_of(x);
  const auto is_on_it = [&](const PaddedAxis& padded) {
    return padded.batch.axis == axis || padded.time.axis == axis;
  };
  if (labels.samples.axis == axis || std::ranges::any_of(labels.padded, is_on_it)) return select(x, axis, 0);
  AxisMap map = AxisMap::kept(x.rank(), -1).set(axis, AxisMap::reduced);
  for (int before = 0; before < axis; ++before) map.set(before, before);
  shape.erase(axis);
  return reshaped_view(x, shape, map);
}

Tensor transpose(const Tensor& x, const std::vector<int>& axes) {
  TensorSpec spec = spec_of(x);
  std::vector<int> inverse(x.rank(), -1);
  for (int i = 0; i < x.rank() && std::ssize(axes) == x.rank(); ++i) {
    const int axis = checked_axis("transpose", axes[i], x.shape());
    inverse[axis] = i;
    spec.shape[i] = x.shape()[axis];
    spec.strides[i] = x.strides()[axis];
  }
  if (std::ssize(axes) != x.rank() || std::ranges::count(inverse, -1) > 0) {
    fail<ShapeError>("transpose: got the axes {}, expected each axis of {} once",
                     Shape(std::vector<std::int64_t>(axes.begin(), axes.end())), x.shape());
  }
  AxisMap map;
  for (int axis = 0; axis < x.rank(); ++axis) map.set(axis, inverse[axis]);
  const Tensor y = view("transpose", x, spec, map);
  if (Tracer* tracer = exporting_tracer())
    tracer->add_view("transpose", x, y, {inverse.begin(), inverse.end()});
  return note_gradient("transpose", x, y, [inverse](const Tensor& g) { return transpose(g, inverse); });
}

Tensor transpose(const Tensor& x) {
  std::vector<int> axes = all_axes(x);
  std::ranges::reverse(axes);
  return transpose(x, axes);
}

Tensor swapaxes(const Tensor& x, int a, int b) {
  std::vector<int> axes = all_axes(x);
  std::swap(axes[checked_axis("swapaxes", a, x.shape())], axes[checked_axis("swapaxes", b, x.shape())]);
  return transpose(x, axes);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  TensorSpec::dense(shape, x.dtype());  // Refuses a negative or enormous shape.
  const TensorSpec spec = broadcast_spec("broadcast_to", spec_of(x), shape);
  Tensor y = view("broadcast_to", x, spec, AxisMap::kept(x.rank(), shape.rank() - x.rank()));
  if (!padded_axes(y).empty()) {  // Every copy of a single sequence has that sequence's length.
    AxisLabels labels = labels_of(y);
    for (auto& [lengths, batch, time] : labels.padded) {
      if (batch.extent != 1 || batch.axis == time.axis || shape[batch.axis] == 1) continue;
      batch = AxisPlace::whole(shape, batch.axis);
      lengths = broadcast_to(lengths, {batch.extent});
    }
    y = with_labels(std::move(y), std::move(labels));
  }
  return note_gradient("broadcast_to", x, y, [from = x.shape()](const Tensor& g) { return sum_to(g, from); });
}

}  // namespace tare
