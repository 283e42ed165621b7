// The geometry of a window that slides over [batch, height, width, channels], shared by convolution and
// pooling.
#pragma once

#include <tare/ops/conv.h>

#include <tare/core/op.h>
#include <string>
#include <string_view>

#include "base/portable.h"
#include "dispatch/divisible.h"

namespace tare {

/// The window along one axis. A tap is one position within the window, and `before` and `after` are the
/// padding.
struct Slide {
  std::int64_t input, output, taps, stride, dilation, before, after;

  /// Returns the input position that a tap of output `position` reads. Positions outside [0, input) are
  /// padding.
  TARE_PORTABLE std::int64_t source(std::int64_t position, std::int64_t tap) const {
    return position * stride - before + tap * dilation;
  }
  TARE_PORTABLE bool inside(std::int64_t source) const { return source >= 0 && source < input; }

  // The rest assume a dilation of 1. Ranges are half open.
  /// first_tap() and last_tap() bound the taps of output `position` that do not read padding.
  TARE_PORTABLE std::int64_t first_tap(std::int64_t position) const {
    return source(position, 0) < 0 ? -source(position, 0) : 0;
  }
  TARE_PORTABLE std::int64_t last_tap(std::int64_t position) const {
    return source(position, taps) > input ? input - source(position, 0) : taps;
  }
  TARE_PORTABLE std::int64_t real_taps(std::int64_t position) const {
    return last_tap(position) - first_tap(position);
  }
  /// first_reader() and last_reader() bound the outputs that read input `source`.
  TARE_PORTABLE std::int64_t first_reader(std::int64_t source) const {
    return source + before < taps ? 0 : (source + before - taps) / stride + 1;
  }
  TARE_PORTABLE std::int64_t last_reader(std::int64_t source) const {
    const std::int64_t last = (source + before) / stride + 1;
    return last < output ? last : output;
  }
};

struct Window {
  std::int64_t batch, channels;
  Slide rows, columns;

  /// Checks the arguments and computes the geometry. Errors name `op`.
  static Window over(std::string_view op, const Shape& images, Size2D size, Size2D strides, Size2D dilation,
                     const Padding& padding);

  TARE_BACK_END_API void describe(Attributes& list) const;

  Shape input_shape() const { return {batch, rows.input, columns.input, channels}; }
  Shape output_shape(std::int64_t depth) const { return {batch, rows.output, columns.output, depth}; }
};

std::string to_string(const Window& window);

/// Returns the output extent of a transposed convolution, which is an input extent from which the convolution
/// gives `slide.output`. `extra` is the option `output_padding`.
std::int64_t transposed_extent(const Slide& slide, Padding::Rule rule, std::optional<std::int64_t> extra);

/// Implements Divisible::for_rows() for an op that has a `window`.
template <class TheOp>
std::shared_ptr<const Op> for_images(const TheOp& op, std::int64_t count, std::int64_t rows) {
  auto smaller = std::make_shared<TheOp>(op);
  smaller->window.batch = op.window.batch / rows * count;
  return smaller;
}

}  // namespace tare
