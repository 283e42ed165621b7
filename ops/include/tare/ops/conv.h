// Sliding windows over images of [batch, height, width, channels], and sequences of [batch, time, channels].
// In a padded batch each sequence gets the result that it would get alone, and its new length.
//
//   conv2d(images, filters, {.strides = 2, .padding = Padding::same});
//   max_pool2d(images, 2);
#pragma once

#include <tare/core/tensor.h>
#include <tare/ops/assemble.h>

namespace tare {

/// One number for both directions, or {height, width}.
struct TARE_API Size2D {
  Size2D(std::int64_t both) : height(both), width(both) {}
  Size2D(std::int64_t height, std::int64_t width) : height(height), width(width) {}

  std::int64_t height, width;
};

struct Padding {
  enum Rule : std::uint8_t {
    valid,  ///< None.
    same,   ///< Enough that the output is the input divided by the stride, rounded up. The odd one goes last.
    causal,  ///< All before the start, so that no output depends on a later input.
  };

  Padding(Rule rule = valid) : rule(rule) {}
  /// The same amount on all four sides.
  Padding(std::int64_t each) : rows{each, each}, columns{each, each} {}
  Padding(std::same_as<bool> auto) = delete;
  /// For a sequence, or both directions of an image.
  Padding(Margin each) : rows(each), columns(each) {}
  Padding(Margin rows, Margin columns) : rows(rows), columns(columns) {}

  Rule rule = valid;
  Margin rows, columns;
};

struct Conv2DOptions {
  Size2D strides = 1;
  Padding padding = {};
  Size2D dilation_rate = 1;
  std::int64_t groups = 1;
  Tensor bias = {};  ///< [out], if defined.
  /// Of a transposed convolution: added to the end of the output, and below the stride. If absent, as in
  /// Keras.
  std::optional<Size2D> output_padding = {};
};

struct Conv1DOptions {
  std::int64_t strides = 1;
  Padding padding = {};
  std::int64_t dilation_rate = 1;
  std::int64_t groups = 1;
  Tensor bias = {};
  std::optional<std::int64_t> output_padding = {};
};

/// Cross-correlation with `filters` of [out, height, width, in / groups].
TARE_API Tensor conv2d(const Tensor& x, const Tensor& filters, const Conv2DOptions& options = {});
/// With `filters` of [out, taps, in / groups].
TARE_API Tensor conv1d(const Tensor& x, const Tensor& filters, const Conv1DOptions& options = {});

/// The gradient of conv2d() for its input, with the same options; so `filters` are [in, height, width, out /
/// groups]. With Padding::same the output is the input times the stride, and unlike in Keras there can be no
/// output_padding. Padding cannot be causal.
TARE_API Tensor conv2d_transpose(const Tensor& x, const Tensor& filters, const Conv2DOptions& options = {});
TARE_API Tensor conv1d_transpose(const Tensor& x, const Tensor& filters, const Conv1DOptions& options = {});

struct Pool2DOptions {
  std::optional<Size2D> strides = {};  ///< The pool size if absent.
  Padding padding = {};
};

struct Pool1DOptions {
  std::optional<std::int64_t> strides = {};
  Padding padding = {};
};

/// The gradient goes to the first of equal maxima.
TARE_API Tensor max_pool2d(const Tensor& x, Size2D pool_size, const Pool2DOptions& options = {});
TARE_API Tensor max_pool1d(const Tensor& x, std::int64_t pool_size, const Pool1DOptions& options = {});
/// Padding is left out of the average.
TARE_API Tensor average_pool2d(const Tensor& x, Size2D pool_size, const Pool2DOptions& options = {});
TARE_API Tensor average_pool1d(const Tensor& x, std::int64_t pool_size, const Pool1DOptions& options = {});

}  // namespace tare
