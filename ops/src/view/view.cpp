// A view launches nothing: it is a new spec over the same storage, and a gradient that undoes the change.
#include <tare/ops/view.h>

#include <numeric>

#include "autograd/node.h"
#include "elementwise/apply.h"
#include "replica/samples.h"
#include "runtime/fail.h"
#include "sequence/padding.h"
#include "tensor/elementwise.h"
#include "tensor/impl.h"
#include "tensor/subview.h"
#include "view/restride.h"

namespace tare {
namespace {

Shape resolved(const Shape& from, Shape to) {
  const auto unknowns = std::ranges::count(to, -1);
  if (unknowns > 1 || std::ranges::any_of(to, [](std::int64_t extent) { return extent < -1; })) {
    fail<ShapeError>("reshape: got the shape {}, but only one extent may be -1 and none may be lower", to);
  }
  if (const std::int64_t known = -to.elements(); unknowns == 1 && known > 0 && from.elements() % known == 0) {
    to[static_cast<int>(std::ranges::find(to, -1) - to.begin())] = from.elements() / known;
  }
  // An empty batch that stays first leaves the rest as it would be for one sample.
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

}  // namespace

// From the right, each new axis takes its extent out
// of a run of old axes that are evenly spaced.
std::optional<TensorSpec> restrided(const TensorSpec& from, const Shape& shape) {
  TensorSpec to = TensorSpec::dense(shape, from.dtype);
  to.offset = from.offset;
  if (from.is_contiguous()) return to;

  int source = from.shape.rank();
  std::int64_t left = 1;  // The elements of the run that no new axis has taken, and their spacing.
  std::int64_t stride = 1;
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
  const std::optional<TensorSpec> spec = restrided(spec_of(x), resolved(x.shape(), shape));
  if (!spec) return reshape(x.contiguous(), shape);
  return note_gradient("reshape", x, reshape_sample_axis(alias(x, *spec), x),
                       [from = x.shape()](const Tensor& g) { return reshape(g, from); });
}

Tensor flatten(const Tensor& x, int first_axis) {
  const int axis = first_axis == x.rank() ? first_axis : checked_axis("flatten", first_axis, x.shape());
  return reshape(x, join(x.shape().slice(0, axis), {x.shape().slice(axis, x.rank()).elements()}));
}

Tensor expand_dims(const Tensor& x, int axis) {
  Shape shape = x.shape();
  axis = checked_axis("expand_dims", axis, x.rank() + 1, shape);
  shape.insert(axis, 1);
  return move_sample_axis(reshape(x, shape), x, [&](int own) { return own < axis ? own : own + 1; });
}

Tensor squeeze(const Tensor& x, int axis) {
  Shape shape = x.shape();
  if (shape[checked_axis("squeeze", axis, shape)] != 1) {
    fail<ShapeError>("squeeze: axis {} of {} has an extent of {}, expected 1", axis, shape, shape[axis]);
  }
  shape.erase(axis);
  return reshape(x, shape);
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
  return note_gradient("transpose", x,
                       move_sample_axis(alias(x, spec), x, [&](int axis) { return inverse[axis]; }),
                       [inverse](const Tensor& g) { return transpose(g, inverse); });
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
  const Tensor y = alias(x, broadcast_spec("broadcast_to", spec_of(x), shape));
  return note_gradient("broadcast_to", x,
                       move_sample_axis(y, x, [&](int axis) { return axis + y.rank() - x.rank(); }),
                       [from = x.shape()](const Tensor& g) { return sum_to(g, from); });
}

Tensor slice(const Tensor& x, int axis, const Slice& range) {
  axis = checked_axis("slice", axis, x.shape());
  if (range.step == 0) fail<ValueError>("slice: the step must not be 0");
  const std::int64_t extent = x.shape()[axis];
  const bool forward = range.step > 0;
  const std::int64_t low = forward ? 0 : -1;
  const std::int64_t high = low + extent;
  const auto bound = [&](const std::optional<std::int64_t>& given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + extent : *given, low, high) : otherwise;
  };
  const std::int64_t start = bound(range.start, forward ? low : high);
  const std::int64_t distance = bound(range.stop, forward ? high : low) - start;
  const std::int64_t count =
      (forward ? distance > 0 : distance < 0) ? (distance - (forward ? 1 : -1)) / range.step + 1 : 0;
  return part_of("slice", x, {axis, start, count, range.step});
}

Tensor select(const Tensor& x, int axis, std::int64_t position) { return entry("select", x, axis, position); }

Tensor flip(const Tensor& x, int axis) {
  return slice(x, checked_axis("flip", axis, x.shape()), {.step = -1});
}

}  // namespace tare
