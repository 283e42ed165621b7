// slice(), select() and flip(). Along a padded axis, each sequence is sliced as it would be alone.
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <algorithm>

#include "base/fail.h"
#include "replica/whole_batch.h"
#include "sequence/padding.h"
#include "tensor/impl.h"
#include "tensor/tracer.h"

namespace tare {
namespace {

Range range_of(const Slice& range, int axis, std::int64_t extent) {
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
  return {axis, start, count, range.step};
}

/// Marks a copy that stands in for a view as read-only, because a write would not reach the original.
Tensor read_only(Tensor y) {
  TensorImpl::of(y).storage->is_read_only = true;
  return y;
}

/// A slice that counts from the end starts at a different position in each sequence, so it must be a copy.
Tensor slice_from_ends(const Tensor& x, const Slice& range, const Range& longest, const PaddedAxis& padded) {
  if (range.start && range.stop && (*range.start < 0) != (*range.stop < 0)) refuse_padding("slice", x);
  const bool forward = range.step > 0;
  const std::int64_t low = forward ? 0 : -1;
  const Tensor high = padded.lengths + low;
  const auto bound = [&](const std::optional<std::int64_t>& given, bool is_high) {
    if (!given) return is_high ? high : high * 0 + low;
    return *given < 0 ? maximum(padded.lengths + *given, low) : minimum(high, *given);
  };
  const Tensor start = bound(range.start, !forward), distance = bound(range.stop, forward) - start;
  const Tensor lengths = maximum(floor_divide(distance - (forward ? 1 : -1), range.step) + 1, 0);

  Shape shape = x.shape();
  shape[longest.axis] = longest.count;
  const Tensor steps =
      along(arange(longest.count, {int64, x.device()}), AxisPlace::whole(shape, longest.axis), shape);
  const Tensor positions = along(start.to(x.device()), padded.batch, shape) + steps * range.step;
  const Tensor values = masked_along(x, longest.axis, std::nullopt).values;
  return with_padding(take_along_axis(values, clip(positions, 0, x.shape()[longest.axis] - 1), longest.axis),
                      longest.axis, padded, lengths);
}

}  // namespace

Tensor slice(const Tensor& x, int axis, const Slice& range) {
  axis = checked_axis("slice", axis, x.shape());
  if (range.step == 0) fail<ValueError>("slice: the step must not be 0");
  const Range part = range_of(range, axis, x.shape()[axis]);
  // Detects a slice whose size follows the batch size, such as one row of a table for each sample.
  if (WholeBatch* whole = active_comparison()) {
    const bool has_samples = labels_of(x).samples.axis == axis || x.strides()[axis] == 0;
    whole->compare("slice",
                   has_samples && !whole->is_noting() ? std::nullopt : std::optional<double>(part.count));
  }
  const std::optional<PaddedAxis> padded = padding_along("slice", x, axis);
  const auto view = [&] {
    Tensor y = subview("slice", x, part);
    if (Tracer* tracer = exporting_tracer()) {  // Export the original bounds, which hold for any extent.
      const std::int64_t end = range.step > 0 ? INT64_MAX : INT64_MIN;
      tracer->add_view(
          "slice", x, y,
          {axis, range.start.value_or(range.step > 0 ? 0 : -1), range.stop.value_or(end), range.step});
    }
    return y;
  };
  if (!padded) return view();
  if ((range.step < 0 || range.start.value_or(0) < 0) && x.shape()[axis] > 0)
    return read_only(slice_from_ends(x, range, part, *padded));
  const bool is_all = part.count == x.shape()[axis] && (!range.stop || exporting_tracer() == nullptr);
  if (is_all && range.step == 1) return view();
  const std::int64_t beyond = range.step - 1 - part.start + std::min<std::int64_t>(range.stop.value_or(0), 0);
  return with_padding(view(), axis, *padded,
                      clip(floor_divide(padded->lengths + beyond, range.step), 0, part.count));
}

Tensor select(const Tensor& x, int axis, std::int64_t position) {
  axis = checked_axis("select", axis, x.shape());
  const bool is_from_end = position < 0 && position >= -x.shape()[axis] && padding_along("select", x, axis);
  return is_from_end ? read_only(take(x, full({}, position, {int64, x.device()}), axis))
                     : entry("select", x, axis, position);
}

Tensor flip(const Tensor& x, int axis) {
  return slice(x, checked_axis("flip", axis, x.shape()), {.step = -1});
}

}  // namespace tare
