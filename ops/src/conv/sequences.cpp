// 1-D convolution and pooling. A sequence is treated as an image of one row, so the work here is handling
// padded batches, whose sequences end in different places.
#include <tare/ops/conv.h>
#include <tare/ops/index.h>
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include <cmath>

#include "base/fail.h"
#include "sequence/padding.h"

namespace tare {
namespace {

Tensor as_row(std::string_view op, const Tensor& x) {
  if (x.rank() != 3) {
    fail<ShapeError>("{}: got the shape {}, expected [batch, time, channels]{}", op, x.shape(),
                     x.rank() == 2 ? "; expand_dims adds a missing batch or channel axis" : "");
  }
  require_batch_first(op, x);
  return attach_lengths(expand_dims(x, 1), {});
}

/// Returns `compute(row)` for the sequences as images of one row. An error of the 2-D function quotes shapes
/// that the caller has never seen, so it is explained.
template <class Compute>
Tensor on_rows(std::string_view op, const Tensor& x, Compute compute) {
  const Tensor row = as_row(op, x);
  try {
    return squeeze(compute(row), 1);
  } catch (const ShapeError& error) {
    fail<ShapeError>("{} treats sequences of {} as images with a height of 1; {}", op, x.shape(),
                     error.what());
  }
}

Tensor filters_as_row(std::string_view op, const Tensor& filters) {
  if (filters.rank() != 3)
    fail<ShapeError>(
        "{}: got filters of {}, expected three axes, with the kernel size between the two channel axes", op,
        filters.shape());
  return expand_dims(filters, 1);
}

Padding along_row(Padding padding) {
  padding.rows = {};
  return padding;
}

Conv2DOptions along_row(const Conv1DOptions& options, const Padding& padding) {
  Conv2DOptions row{
      {1, options.strides}, along_row(padding), {1, options.dilation_rate}, options.groups, options.bias};
  if (options.output_padding) row.output_padding = Size2D(0, *options.output_padding);
  return row;
}

/// Slides a window along each sequence of a batch, respecting the sequences' lengths.
struct Slider {
  /// `compute(row, padding)` runs the 2-D function on images of one row. `neutral` is a value for the padding
  /// that does not affect the result.
  template <class Compute>
  Tensor over(const Tensor& x, double neutral, Compute compute) const {
    const auto run = [&](const Tensor& sequences, const Padding& margins) {
      return on_rows(op, sequences, [&](const Tensor& row) { return compute(row, margins); });
    };
    const Tensor lengths = x.lengths();
    if (!lengths.defined() || x.rank() != 3 || stride < 1 || span < 1) return run(x, padding);
    const Tensor filled = fill_padding(x, neutral);
    const Tensor y = padding.rule == Padding::same && stride > 1
                         ? run(each_padded_alone(filled, neutral), Padding())
                         : run(filled, padding);
    return padded_to(y, windows_in(lengths));
  }

  /// Applies Padding::same to each sequence separately, because the margin before a sequence depends on its
  /// length modulo the stride.
  Tensor each_padded_alone(const Tensor& x, double neutral) const {
    const std::int64_t most_before = (span - 1) / 2;
    const Tensor before =
        floor_divide(maximum(span - 1 - remainder(x.lengths().to(x.device()) - 1, stride), 0), 2);
    const std::int64_t extent = (x.shape()[1] - 1) / stride * stride + span;
    const PaddingIgnored padding_ignored;
    const Tensor sources = arange(extent, {int64, x.device()}) + expand_dims(most_before - before, 1);
    return take_along_axis(pad(x, {{}, {most_before, span}, {}}, neutral), expand_dims(sources, 2), 1);
  }

  Tensor windows_in(const Tensor& lengths) const {
    const std::int64_t added =
        padding.rule == Padding::valid ? padding.columns.before + padding.columns.after : span - 1;
    return where(lengths > 0, maximum(floor_divide(lengths + (added - span), stride) + 1, 0), 0);
  }

  std::string_view op;
  std::int64_t span, stride;
  Padding padding;
};

Tensor pool(std::string_view op, decltype(&max_pool2d) pool2d, double neutral, const Tensor& x,
            std::int64_t size, const Pool1DOptions& options) {
  const Slider slider{op, size, options.strides.value_or(size), options.padding};
  return slider.over(x, neutral, [&](const Tensor& row, const Padding& padding) {
    return pool2d(row, {1, size}, {Size2D(1, slider.stride), along_row(padding)});
  });
}

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& filters, const Conv1DOptions& options) {
  const Tensor w = filters_as_row("conv1d", filters);
  const Slider slider{"conv1d", (w.shape()[2] - 1) * options.dilation_rate + 1, options.strides,
                      options.padding};
  return slider.over(x, 0, [&](const Tensor& row, const Padding& padding) {
    return conv2d(row, w, along_row(options, padding));
  });
}

Tensor conv1d_transpose(const Tensor& x, const Tensor& filters, const Conv1DOptions& options) {
  Tensor y = on_rows("conv1d_transpose", fill_padding(x), [&](const Tensor& row) {
    return conv2d_transpose(row, filters_as_row("conv1d_transpose", filters),
                            along_row(options, options.padding));
  });
  const Tensor lengths = x.lengths();
  if (!lengths.defined()) return y;
  return padded_to(
      y, where(lengths > 0, maximum(y.shape()[1] - (x.shape()[1] - lengths) * options.strides, 0), 0));
}

Tensor max_pool1d(const Tensor& x, std::int64_t pool_size, const Pool1DOptions& options) {
  return pool("max_pool1d", max_pool2d, -HUGE_VAL, x, pool_size, options);
}

Tensor average_pool1d(const Tensor& x, std::int64_t pool_size, const Pool1DOptions& options) {
  const auto average = [&](const Tensor& of) {
    return pool("average_pool1d", average_pool2d, 0, of, pool_size, options);
  };
  Tensor diluted = average(x);
  if (!x.lengths().defined()) return diluted;
  const Tensor real_share = average(
      map_axes("average_pool1d", x, ones({x.shape()[0], x.shape()[1], 1}, like(x)), AxisMap::kept(2)));
  return diluted / where(real_share > 0, real_share, 1);
}

}  // namespace tare
