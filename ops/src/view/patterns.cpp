// Repetitions, rotations and triangles, composed of broadcasts and masks.
#include <tare/ops/assemble.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "autograd/subview.h"
#include "common/checks.h"
#include "replica/samples.h"
#include "sequence/padding.h"
#include "tensor/axes.h"

namespace tare {
namespace {

/// Makes `axis` longer by a factor of `count`, with copies of each block of the axes from `block_axis` on.
Tensor multiplied(std::string_view op, const Tensor& x, int axis, std::int64_t count, int block_axis) {
  if (count < 0) fail<ValueError>("{}: got a count of {}, expected at least 0", op, count);
  const auto [outer, one, inner] = fold(x.shape(), block_axis, block_axis);
  Shape shape = x.shape();
  shape[axis] *= count;
  Tensor y = [&, outer = outer, inner = inner] {
    const AxesIgnored axes_ignored;
    return reshape(broadcast_to(reshape(x, {outer, 1, inner}), {outer, count, inner}).clone(), shape);
  }();
  if (this_thread.ignores_axes) return y;

  const bool repeats = block_axis > axis;
  AxisLabels labels = labels_of(x);
  if (this_thread.ignores_padding) labels.padded.clear();
  const auto spread = [&](AxisPlace& place) { place.inner *= repeats && place.axis == axis ? count : 1; };
  spread(labels.samples);
  if (labels.channels.axis == axis && labels.channels.is_whole(x.shape())) labels.channels.extent *= count;
  for (auto& [lengths, batch, time] : labels.padded) {
    if (batch.axis == axis && time.axis != axis && batch.is_whole(x.shape())) {
      lengths = multiplied(op, lengths, 0, count, repeats ? 1 : 0);
      batch.extent *= count;
    } else if (repeats && time.axis == axis && batch.axis != axis && time.is_whole(x.shape())) {
      lengths = lengths * count;
      time.extent *= count;
    } else {
      spread(batch);
      spread(time);
    }
  }
  return with_labels(y, std::move(labels));
}

/// Returns the number of the diagonal on which each element of the last two axes lies.
Tensor diagonals(std::string_view op, const Tensor& x) {
  if (x.rank() < 2) fail<ShapeError>("{}: got the shape {}, expected [..., rows, columns]", op, x.shape());
  for (const int axis : {-2, -1}) require_unmixed(op, x, x.rank() + axis);
  const ArangeOptions there{.device = x.device()};
  return arange(x.shape()[-1], there) - expand_dims(arange(x.shape()[-2], there), 1);
}

}  // namespace

Tensor tile(const Tensor& x, const Shape& counts) {
  Tensor y = x;
  while (y.rank() < counts.rank()) y = expand_dims(y, 0);
  if (std::ranges::count(counts, 1) == counts.rank()) return y.clone();
  for (int i = 1; i <= counts.rank(); ++i) {
    if (counts[-i] != 1) y = multiplied("tile", y, y.rank() - i, counts[-i], y.rank() - i);
  }
  return y;
}

Tensor repeat(const Tensor& x, std::int64_t count, int axis) {
  axis = checked_axis("repeat", axis, x.shape());
  return multiplied("repeat", x, axis, count, axis + 1);
}

Tensor roll(const Tensor& x, std::int64_t shift, int axis) {
  axis = checked_axis("roll", axis, x.shape());
  require_unmixed("roll", x, axis);
  const std::int64_t extent = x.shape()[axis];
  if (extent == 0) return x.clone();
  const std::optional<PaddedAxis> padded = padding_along("roll", x, axis);
  if (!padded) {
    const Tensors parts = split(x, {(extent - shift % extent) % extent}, axis);
    return concat({parts[1], parts[0]}, axis);
  }
  const Tensor lengths = along(padded->lengths.to(x.device()), padded->batch, x.shape());
  const Tensor places = along(arange(extent, {int64, x.device()}), padded->time, x.shape());
  const Tensor sources = remainder(places - remainder(shift, lengths), lengths);
  return fill_padding(with_padding(take_along_axis(x, sources, axis), axis, *padded, padded->lengths));
}

// As a number, `false` is a zero that changes no tensor's type.
Tensor tril(const Tensor& x, std::int64_t diagonal) {
  return where(diagonals("tril", x) <= diagonal, x, false);
}
Tensor triu(const Tensor& x, std::int64_t diagonal) {
  return where(diagonals("triu", x) >= diagonal, x, false);
}

}  // namespace tare
