// concat(), stack() and pad(). They need no kernels of their own, because they copy into views of a new
// tensor.
#include <tare/ops/assemble.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "autograd/node.h"
#include "autograd/subview.h"
#include "common/checks.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/counts.h"
#include "tensor/impl.h"
#include "tensor/precision.h"
#include "tensor/tracer.h"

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

/// Returns the label `padded` as it applies to the joined tensor. `parts[first]` is the first part that has
/// this padding.
PaddedAxis joined_padding(const Tensors& parts, std::size_t first, PaddedAxis padded, int axis,
                          const Shape& whole) {
  const auto of_part = [&](const Tensor& part) {
    const auto own = padded_axes(part);
    const auto found =
        std::ranges::find(own, padded.time.axis, [](const PaddedAxis& each) { return each.time.axis; });
    return found != own.end() ? &*found : nullptr;
  };
  if (padded.time.axis == axis) {
    if (first + 1 < parts.size() || !padded.time.is_whole(parts[first].shape())) {
      if (padded.is_count()) refuse_padding("concat", parts[first]);
      fail<ValueError>(
          "concat: part {} is a padded batch, so joining along time would leave its padding in the middle; "
          "if you intend that, drop its lengths with with_lengths(x, {{}})",
          first);
    }
    padded.lengths = padded.lengths + (whole[axis] - padded.time.extent);
    padded.time.extent = whole[axis];
  } else if (padded.batch.axis == axis) {
    Tensors lengths;
    for (const Tensor& part : parts) {
      const PaddedAxis* own = of_part(part);
      if (own != nullptr && (own->batch.axis != axis || !own->batch.is_whole(part.shape())))
        refuse_padding("concat", part);
      lengths.push_back(own != nullptr
                            ? own->lengths.to(padded.lengths.device())
                            : full({part.shape()[axis]}, padded.time.extent, like(padded.lengths)));
    }
    padded.lengths = concat(lengths);
    padded.batch.extent = whole[axis];
  } else if (axis < padded.time.axis && !padded.is_count()) {
    // The parts are separate sequences, not features of the same time steps, so they must share their
    // lengths.
    for (const Tensor& part : parts) {
      if (of_part(part) == nullptr || !of_part(part)->lengths.is(padded.lengths))
        refuse_padding("concat", parts[first]);
    }
  }
  return padded;
}

AxisLabels joined_labels(const Tensors& parts, int axis, const Shape& whole) {
  AxisLabels joined;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const AxisLabels& own = labels_of(parts[i]);
    if (own.samples && !joined.samples)
      std::tie(joined.samples, joined.shard) = std::pair(own.samples, own.shard);
    if (own.samples && own.samples != joined.samples && own.shard.count > 1)
      require_unmixed("concat", parts[i], own.samples.axis);
    // Flattened images keep their channel label when they are joined with other features.
    const bool are_channels_joined = own.channels.axis == axis && own.channels.is_whole(parts[i].shape());
    if (own.channels && (!joined.channels || !own.channels.is_whole(parts[i].shape())))
      joined.channels = are_channels_joined ? AxisPlace::whole(whole, axis) : own.channels;
    for (const PaddedAxis& padded : padded_axes(parts[i])) {
      const auto is_known = [&](const PaddedAxis& other) { return other.time.axis == padded.time.axis; };
      const auto known = std::ranges::find_if(joined.padded, is_known);
      known != joined.padded.end() ? require_equal_counts("concat", *known, padded)
                                   : joined.padded.push_back(joined_padding(parts, i, padded, axis, whole));
    }
  }
  // Joining other rows to the samples is refused, because those rows would appear once in every shard.
  const auto labelled =
      std::ranges::find_if(parts, [&](const Tensor& x) { return labels_of(x).samples.axis == axis; });
  const auto has_other_rows = [&](const Tensor& x) { return !is_from_shard(x) && x.shape()[axis] > 0; };
  if (labelled != parts.end() && are_samples_labelled() && std::ranges::any_of(parts, has_other_rows))
    require_unmixed("concat", *labelled, axis);
  return joined;
}

AxisLabels padded_labels(const Tensor& x, const std::vector<Margin>& margins, const Shape& shape) {
  const auto grows = [&](const AxisPlace& place) {
    return place && shape[place.axis] != x.shape()[place.axis];
  };
  AxisLabels labels = labels_of(x);
  if (this_thread.ignores_padding) labels.padded.clear();
  if (grows(labels.samples)) require_unmixed("pad", x, std::exchange(labels.samples, {}).axis);
  if (labels.channels.is_whole(x.shape())) labels.channels.extent = shape[labels.channels.axis];
  for (auto& [lengths, batch, time] : labels.padded) {
    if ((grows(time) && !time.is_whole(x.shape())) || (grows(batch) && !batch.is_whole(x.shape())))
      refuse_padding("pad", x);
    if (grows(time) && lengths.rank() == 0) refuse_padding("pad", x);
    if (grows(time)) lengths = lengths + (shape[time.axis] - time.extent);
    if (grows(time)) time.extent = shape[time.axis];
    if (grows(batch)) lengths = pad(lengths, {margins[batch.axis]});
    if (grows(batch)) batch.extent = shape[batch.axis];
  }
  return labels;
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
    if (part.dtype() == float32) kind.dtype = float32;  // Under mixed precision the types may differ.
    places.push_back({axis, shape[axis], part.shape()[axis]});
    shape[axis] += part.shape()[axis];
  }
  AxisLabels labels = this_thread.ignores_axes ? AxisLabels() : joined_labels(parts, axis, shape);
  const AxesIgnored axes_ignored;
  Tensor whole = empty(shape, kind);
  for (std::size_t i = 0; i < parts.size(); ++i)
    subview("concat", whole, places[i]).copy_from(parts[i].detach().to(kind.dtype));

  if (Tracer* tracer = exporting_tracer())
    tracer->add_call("concat", parts, {whole}, {static_cast<double>(axis)});
  attach_fixed_gradient("concat", parts, {&whole, 1}, [places](const Tensors& g) {
    Tensors gradients;
    for (const Range& place : places) gradients.push_back(subview("concat", g[0], place));
    return gradients;
  });
  const auto tag_of = [](const Tensor& x) { return TensorImpl::of(x).squashed_by; };
  if (std::ranges::count(parts, tag_of(parts[0]), tag_of) == std::ssize(parts))
    TensorImpl::of(whole).squashed_by = tag_of(parts[0]);
  return with_labels(whole, std::move(labels));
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
  // The margin after each sequence starts at its own end.
  const auto has_margin_after = [&](const PaddedAxis& padded) { return margins[padded.time.axis].after > 0; };
  const Tensor values = std::ranges::any_of(padded_axes(x), has_margin_after) ? fill_padding(x, value) : x;
  AxisLabels labels = this_thread.ignores_axes ? AxisLabels() : padded_labels(x, margins, shape);
  const AxesIgnored axes_ignored;
  const Tensor padded = full(shape, value, like(x));
  interior(padded).copy_from(values.detach());
  if (Tracer* tracer = exporting_tracer()) {
    std::vector settings{value.as<double>()};
    for (const auto [before, after] : margins)
      settings.insert(settings.end(), {static_cast<double>(before), static_cast<double>(after)});
    tracer->add_call("pad", {values}, {padded}, settings);
  }
  return note_gradient("pad", values, with_labels(padded, std::move(labels)), interior);
}

}  // namespace tare
