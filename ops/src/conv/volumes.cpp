// 3-D convolution and pooling, built on the 2-D functions. With the depth as the first axis, the slices that
// one depth position (tap) of a filter reads form a batch of images. A 3-D convolution is therefore the sum
// of one conv2d for each tap.
#include <tare/ops/math.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "conv/window.h"
#include "tensor/axes.h"
#include "tensor/precision.h"

namespace tare {
namespace {

void require_volumes(std::string_view op, const Tensor& x) {
  if (x.rank() != 5) {
    fail<ShapeError>("{}: got the shape {}, expected [batch, depth, height, width, channels]{}", op,
                     x.shape(), x.rank() == 4 ? "; expand_dims adds a missing batch or channel axis" : "");
  }
}

Size2D across(Size3D size) { return {size.height, size.width}; }

Padding along_depth(Padding padding) {
  padding.rows = padding.depth;
  padding.columns = {};
  return padding;
}

Conv2DOptions of_slices(std::string_view op, const Tensor& x, const Tensor& filters,
                        const Conv3DOptions& options) {
  require_volumes(op, x);
  if (filters.rank() != 5 || filters.elements() == 0)
    fail<ShapeError>(
        "{}: got filters of {}, expected five axes, with the depth, height and width between the two channel "
        "axes",
        op, filters.shape());
  if (std::min(options.strides.depth, options.dilation_rate.depth) < 1 ||
      std::min(options.padding.depth.before, options.padding.depth.after) < 0)
    fail<ValueError>("{}: strides and dilation_rate must be at least 1, and padding at least 0", op);
  Conv2DOptions each{across(options.strides), options.padding, across(options.dilation_rate), options.groups};
  if (options.output_padding) each.output_padding = across(*options.output_padding);
  return each;
}

/// Merges the first two axes of `x` into a batch of images, applies `function`, and splits the axes again.
template <class Function>
Tensor for_slices(const Tensor& x, const Function& function) {
  const Tensor y = function(reshape(x, join({x.shape()[0] * x.shape()[1]}, x.shape().slice(2, 5))));
  return reshape(y, join(x.shape().slice(0, 2), y.shape().slice(1, 4)));
}

/// Returns the sum of `term(tap)` over all taps, plus the bias. The terms have the depth first, and the
/// result has the batch first.
template <class Term>
Tensor sum_over_taps(std::string_view op, const Tensor& x, std::int64_t taps, const Tensor& bias,
                     const Term& term) {
  const Tensor y = [&] {
    const AxesIgnored axes_ignored;
    Tensor total = term(0);
    for (std::int64_t tap = 1; tap < taps; ++tap) total = total + term(tap);
    if (bias.defined() && bias.shape() != Shape{total.shape()[4]})
      fail<ShapeError>("{}: got a bias of {}, expected [{}]", op, bias.shape(), total.shape()[4]);
    return bias.defined() ? swapaxes(total, 0, 1) + lowered(bias) : swapaxes(total, 0, 1);
  }();
  const bool has_channels = !this_thread.ignores_axes && y.shape()[4] > 1;
  return map_axes(op, x,
                  with_labels(y, {.channels = has_channels ? AxisPlace::whole(y.shape(), 4) : AxisPlace()}),
                  AxisMap::kept(1));
}

Tensor depth_first(const Tensor& x, Margin margin) {
  const AxesIgnored axes_ignored;
  return pad(swapaxes(lowered(x), 0, 1), {margin, {}, {}, {}, {}});
}

Tensor pool3d(std::string_view op, decltype(&max_pool2d) pool2d, const Tensor& x, Size3D size,
              const Pool3DOptions& options) {
  require_volumes(op, x);
  const Size3D strides = options.strides.value_or(size);
  const Tensor y = [&] {
    const AxesIgnored axes_ignored;
    const Tensor slices = for_slices(x, [&](const Tensor& images) {
      return pool2d(images, across(size), {across(strides), options.padding});
    });
    Shape shape = slices.shape();
    const Tensor pooled = pool2d(reshape(slices, {shape[0], shape[1], shape[2] * shape[3], shape[4]}),
                                 {size.depth, 1}, {Size2D(strides.depth, 1), along_depth(options.padding)});
    shape[1] = pooled.shape()[1];
    return reshape(pooled, shape);
  }();
  return map_axes(op, x, y, AxisMap::kept(1).set(4, 4));
}

}  // namespace

Tensor conv3d(const Tensor& x, const Tensor& filters, const Conv3DOptions& options) {
  const Conv2DOptions each = of_slices("conv3d", x, filters, options);
  const Slide depth =
      Window::over("conv3d", {x.shape()[0], x.shape()[1], 1, 1}, {filters.shape()[1], 1},
                   {options.strides.depth, 1}, {options.dilation_rate.depth, 1}, along_depth(options.padding))
          .rows;
  const Tensor padded = depth_first(x, {depth.before, depth.after});
  return sum_over_taps("conv3d", x, depth.taps, options.bias, [&](std::int64_t tap) {
    const std::int64_t first = tap * depth.dilation;
    return for_slices(slice(padded, 0, {first, first + (depth.output - 1) * depth.stride + 1, depth.stride}),
                      [&](const Tensor& images) { return conv2d(images, select(filters, 1, tap), each); });
  });
}

Tensor conv3d_transpose(const Tensor& x, const Tensor& filters, const Conv3DOptions& options) {
  constexpr std::string_view op = "conv3d_transpose";
  const Conv2DOptions each = of_slices(op, x, filters, options);
  const auto& [strides, padding, dilation, groups, bias, extra] = options;
  const std::int64_t given = x.shape()[1], taps = filters.shape()[1];
  const std::int64_t extent = transposed_extent(
      {0, given, taps, strides.depth, dilation.depth, padding.depth.before, padding.depth.after},
      padding.rule, extra ? std::optional(extra->depth) : std::nullopt);
  if (std::min(given, extent) < 1)
    fail<ShapeError>(
        "{}: the output for volumes of {} would have a depth of 0; use deeper volumes or less padding", op,
        x.shape());
  const Slide depth = Window::over(op, {1, extent, 1, 1}, {taps, 1}, {strides.depth, 1}, {dilation.depth, 1},
                                   along_depth(padding))
                          .rows;
  const Tensor slices = depth_first(x, {});
  return sum_over_taps(op, x, taps, bias, [&](std::int64_t tap) {
    const Tensor y = for_slices(slices, [&](const Tensor& images) {
      return conv2d_transpose(images, select(filters, 1, tap), each);
    });
    // Input slice i contributes to output slice `i * stride + tap * dilation - padding`.
    const Tensor spaced = reshape(pad(expand_dims(y, 1), {{}, {0, depth.stride - 1}, {}, {}, {}, {}}),
                                  join({given * depth.stride}, y.shape().slice(1, 5)));
    const std::int64_t before = tap * depth.dilation;
    const std::int64_t after =
        std::max<std::int64_t>(depth.before + extent - before - given * depth.stride, 0);
    return slice(pad(spaced, {{before, after}, {}, {}, {}, {}}), 0, {depth.before, depth.before + extent});
  });
}

Tensor max_pool3d(const Tensor& x, Size3D pool_size, const Pool3DOptions& options) {
  return pool3d("max_pool3d", max_pool2d, x, pool_size, options);
}

Tensor average_pool3d(const Tensor& x, Size3D pool_size, const Pool3DOptions& options) {
  return pool3d("average_pool3d", average_pool2d, x, pool_size, options);
}

}  // namespace tare
