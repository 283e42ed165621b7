#include "tensor/axes.h"

#include <algorithm>

#include "base/fail.h"
#include "tensor/counts.h"
#include "tensor/impl.h"
#include "tensor/split.h"

namespace tare {
namespace {

/// Returns the product of the extents from `axis` on. An empty axis counts as 1, so that the axes of an empty
/// batch keep their order.
std::int64_t elements_from(const Shape& shape, int axis) {
  std::int64_t elements = 1;
  for (; axis < shape.rank(); ++axis) elements *= std::max<std::int64_t>(shape[axis], 1);
  return elements;
}

bool is_batch_first(const PaddedAxis& padded, const Shape& shape) {
  return padded.batch.axis == 0 && padded.time.axis == 1 && padded.batch.is_whole(shape) &&
         padded.time.is_whole(shape);
}

/// Adds the labels of `x` to `y`. `move(place, taken_axis)` returns where a place of `x` ends up in `y`.
template <class Move>
Tensor carry_labels(std::string_view op, const Tensor& x, Tensor y, const Move& move) {
  const AxisLabels& from = labels_of(x);
  AxisLabels to = labels_of(y);
  if (from.samples && this_thread.split != nullptr) {
    const AxisPlace samples = move(from.samples, -1);
    const bool meets_others = to.samples && to.samples != samples && from.shard.count > 1;
    if (!samples || meets_others) this_thread.split->note_mixing(op, x);
    if (!to.samples) std::tie(to.samples, to.shard) = std::pair(samples, from.shard);
  }
  if (from.channels && !to.channels) to.channels = move(from.channels, -1);
  for (const PaddedAxis& padded : padded_axes(x)) {
    const AxisPlace batch = move(padded.is_count() ? padded.time : padded.batch, -1);
    const AxisPlace time = padded.is_count() ? batch : move(padded.time, batch.axis);
    if ((!batch || !time) && x.elements() > 0) refuse_padding(op, x);
    if (!batch || !time) continue;
    const auto known = std::ranges::find(to.padded, time, &PaddedAxis::time);
    known != to.padded.end() ? require_equal_counts(op, *known, padded)
                             : to.padded.push_back({padded.lengths, batch, time});
  }
  return with_labels(std::move(y), std::move(to));
}

bool has_labels_to_carry(const Tensor& x) {
  return TensorImpl::of(x).labels != nullptr && !this_thread.ignores_axes;
}

}  // namespace

AxisMap AxisMap::kept(int count, int shift) {
  AxisMap map;
  for (int axis = 0; axis < count; ++axis) map.set(axis, axis + shift);
  return map;
}

const AxisLabels& labels_of(const Tensor& x) {
  static const auto* none = new AxisLabels;
  const AxisLabels* labels = TensorImpl::of(x).labels.get();
  return labels != nullptr ? *labels : *none;
}

std::span<const PaddedAxis> padded_axes(const Tensor& x) {
  if (this_thread.ignores_padding || this_thread.ignores_axes) return {};
  return labels_of(x).padded;
}

Tensor with_labels(Tensor y, AxisLabels labels) {
  const bool has_any = labels.samples || labels.channels || !labels.padded.empty();
  TensorImpl::of(y).labels = has_any ? std::make_shared<const AxisLabels>(std::move(labels)) : nullptr;
  return y;
}

Tensor Tensor::lengths() const {
  for (const PaddedAxis& padded : labels_of(*this).padded) {
    if (is_batch_first(padded, shape())) return padded.lengths;
  }
  return {};
}

Tensor attach_lengths(Tensor y, const Tensor& lengths) {
  AxisLabels labels = labels_of(y);
  std::erase_if(labels.padded, std::not_fn(&PaddedAxis::is_count));
  if (lengths.defined())
    labels.padded.push_back({lengths, AxisPlace::whole(y.shape(), 0), AxisPlace::whole(y.shape(), 1)});
  return with_labels(std::move(y), std::move(labels));
}

Tensor map_axes(std::string_view op, const Tensor& x, Tensor y, const AxisMap& map) {
  if (!has_labels_to_carry(x)) return y;
  return carry_labels(op, x, std::move(y), [&](const AxisPlace& place, int /*taken_axis*/) {
    return map[place.axis] >= 0 ? AxisPlace{map[place.axis], place.extent, place.inner} : AxisPlace();
  });
}

Tensor map_samples(std::string_view op, const Tensor& x, Tensor y) {
  if (!has_labels_to_carry(x)) return y;
  AxisLabels labels = labels_of(x);
  std::erase_if(labels.padded,
                [](const PaddedAxis& padded) { return !padded.is_count() || padded.time.axis != 0; });
  return map_axes(op, with_labels(x.detach(), std::move(labels)), std::move(y), AxisMap::kept(1));
}

AxisPlace reshaped(const AxisPlace& place, const Shape& from, const Shape& to, int taken_axis) {
  const int count = place.axis + 1;
  if (place.is_whole(from) && place.axis != taken_axis && count <= to.rank() &&
      from.slice(0, count) == to.slice(0, count))
    return place;
  const std::int64_t stride = place.inner * elements_from(from, place.axis + 1);
  AxisPlace merged;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const std::int64_t step = elements_from(to, axis + 1);
    const bool holds_it = place.extent == 0
                              ? to[axis] == 0
                              : stride % step == 0 && elements_from(to, axis) % (stride * place.extent) == 0;
    if (!holds_it) continue;
    // A label of extent 1 could go on either of two adjacent axes. Prefer an axis that holds nothing else.
    if (to[axis] == place.extent && axis != taken_axis) return AxisPlace::whole(to, axis);
    if (!merged) merged = {axis, place.extent, std::max<std::int64_t>(stride / step, 1)};
  }
  return merged;
}

Tensor reshape_axes(const Tensor& x, Tensor y) {
  if (!has_labels_to_carry(x)) return y;
  const Shape to = y.shape();
  return carry_labels("reshape", x, std::move(y), [&](const AxisPlace& place, int taken_axis) {
    return reshaped(place, x.shape(), to, taken_axis);
  });
}

void refuse_padding(std::string_view op, const Tensor& x) {
  if (std::ranges::any_of(labels_of(x).padded, &PaddedAxis::is_count)) {
    fail<ValueError>(
        "{}: got a selection with a capacity of {}, whose unused rows would affect the result; within a "
        "step, apply the op before selecting, or keep all rows and mask them with where()",
        op, x.shape());
  }
  fail<ValueError>(
      "{}: got a padded batch of {}, whose padding would affect the result; pass the batch as [batch, time, "
      "...] to a 1-D layer or to a function that masks padding, or drop the lengths with with_lengths(x, "
      "{{}})",
      op, x.shape());
}

}  // namespace tare
