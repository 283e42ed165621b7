// These need no kernels of their own: they copy into views of a new tensor.
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "common/checks.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/impl.h"
#include "tensor/precision.h"
#include "tensor/subview.h"

namespace tare {
namespace {

void require_joinable(std::string_view op, const Tensors& parts, std::optional<int> free_axis) {
  for (std::size_t i = 1; i < parts.size(); ++i) {
    Shape expected = parts[0].shape();
    if (free_axis && parts[i].rank() == expected.rank()) expected[*free_axis] = parts[i].shape()[*free_axis];
    if (parts[i].shape() != expected) {
      fail<ShapeError>("{}: part {} has the shape {}, expected {} to match the first", op, i,
                       parts[i].shape(), expected);
    }
    if (!are_mixed(parts[i].dtype(), parts[0].dtype()))
      require_same_type(op, parts[i].dtype(), parts[0].dtype());
    if (parts[i].device() != parts[0].device()) {
      fail<DeviceError>("{}: got tensors on {} and {}; move one with to(device)", op, parts[0].device(),
                        parts[i].device());
    }
  }
}

Tensor joined_lengths(const Tensors& parts, int axis, std::int64_t last_start) {
  const auto padded = std::ranges::find_if(parts, [](const Tensor& x) { return x.lengths().defined(); });
  if (padded == parts.end()) return {};
  if (axis > 1) return padded->lengths();
  if (axis == 1) {
    if (padded + 1 == parts.end()) return padded->lengths() + last_start;
    fail<ValueError>(
        "concat: part {} is a padded batch, so along time its padding would end up in the middle; if that is "
        "meant, drop its lengths with with_lengths(x, {{}})",
        padded - parts.begin());
  }
  Tensors lengths;
  for (const Tensor& part : parts) lengths.push_back(lengths_or_full(part).to(padded->lengths().device()));
  return concat(lengths);
}

SampleAxis joined_samples(const Tensors& parts, int axis) {
  SampleAxis joined;
  for (const Tensor& part : parts) {
    const SampleAxis own = sample_axis(part);
    if (!joined) {
      joined = own;
    } else if (own.axis == axis) {
      joined.repeats += own.repeats;
    }
  }
  return joined;
}

}  // namespace

Tensor concat(const Tensors& parts, int axis) {
  if (parts.empty()) fail<ValueError>("concat: got no tensors");
  Shape shape = parts[0].shape();
  axis = checked_axis("concat", axis, shape);
  require_joinable("concat", parts, axis);

  std::vector<Range> places;
  shape[axis] = 0;
  TensorOptions kind = like(parts[0]);
  for (const Tensor& part : parts) {
    if (part.dtype() == float32) kind.dtype = float32;  // Under a mixed precision they may differ.
    places.push_back({axis, shape[axis], part.shape()[axis]});
    shape[axis] += part.shape()[axis];
  }
  Tensor whole = with_sample_axis(empty(shape, kind), joined_samples(parts, axis));
  for (std::size_t i = 0; i < parts.size(); ++i)
    subview("concat", whole, places[i]).copy_from(parts[i].detach().to(kind.dtype));

  attach_gradient("concat", parts, {&whole, 1}, [places](const Tensors& g) {
    Tensors gradients;
    for (const Range& place : places) gradients.push_back(subview("concat", g[0], place));
    return gradients;
  });
  const auto tag_of = [](const Tensor& x) { return TensorImpl::of(x).squashed_by; };
  if (std::ranges::count(parts, tag_of(parts[0]), tag_of) == std::ssize(parts))
    TensorImpl::of(whole).squashed_by = tag_of(parts[0]);
  return attach_lengths(whole, joined_lengths(parts, axis, places.back().start));
}

Tensor stack(const Tensors& parts, int axis) {
  if (parts.empty()) fail<ValueError>("stack: got no tensors");
  axis = checked_axis("stack", axis, parts[0].rank() + 1, parts[0].shape());
  require_joinable("stack", parts, std::nullopt);
  Tensors expanded;
  for (const Tensor& part : parts) expanded.push_back(expand_dims(part, axis));
  return concat(expanded, axis);
}

Tensor pad(const Tensor& x, const std::vector<Margin>& margins, Scalar value) {
  if (std::ssize(margins) != x.rank()) {
    fail<ShapeError>("pad: got {} margins, expected one for each axis of {}", margins.size(), x.shape());
  }
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = margins[axis];
    if (before < 0 || after < 0)
      fail<ValueError>("pad: axis {} has a negative margin; use slice to crop", axis);
    shape[axis] += before + after;
  }
  const auto interior = [margins, inner = x.shape()](Tensor padded) {
    for (int axis = 0; axis < inner.rank(); ++axis)
      padded = subview("pad", padded, {axis, margins[axis].before, inner[axis]});
    return padded;
  };
  const Tensor padded = with_sample_axis(full(shape, value, like(x)), sample_axis(x));
  interior(padded).copy_from(x.detach());
  if (x.lengths().defined()) attach_lengths(padded, pad(x.lengths() + margins[1].before, {margins[0]}));
  return note_gradient("pad", x, padded, interior);
}

}  // namespace tare
