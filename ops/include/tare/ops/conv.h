// Sliding windows over images, which are [batch, height, width, channels].
//
//   conv2d(images, filters, {.strides = 2, .padding = Padding::same});
//   max_pool2d(images, 2);
#pragma once

#include <tare/core/tensor.h>
#include <tare/ops/assemble.h>

namespace tare {

/// One number for both directions, or {height, width}.
struct Size2D {
  Size2D(std::int64_t both) : height(both), width(both) {}
  Size2D(std::int64_t height, std::int64_t width) : height(height), width(width) {}

  std::int64_t height, width;
};

struct Padding {
  enum Rule : std::uint8_t {
    valid,  ///< None.
    same,   ///< Enough that the output is the input divided by the stride, rounded up. The odd one goes last.
  };

  Padding(Rule rule = valid) : rule(rule) {}
  /// The same amount on all four sides.
  Padding(std::int64_t each) : rows{each, each}, columns{each, each} {}
  Padding(Margin rows, Margin columns) : rows(rows), columns(columns) {}

  Rule rule = valid;
  Margin rows, columns;
};

struct ConvOptions {
  Size2D strides = 1;
  Padding padding = {};
  Size2D dilation_rate = 1;
  std::int64_t groups = 1;
  Tensor bias = {};  ///< [out], if defined.
};

/// Cross-correlation with `filters` of [out, height, width, in / groups].
Tensor conv2d(const Tensor& x, const Tensor& filters, const ConvOptions& options = {});

struct PoolOptions {
  std::optional<Size2D> strides = {};  ///< The pool size if absent.
  Padding padding = {};
};

/// The gradient goes to the first of equal maxima.
Tensor max_pool2d(const Tensor& x, Size2D pool_size, const PoolOptions& options = {});
/// Padding is left out of the average.
Tensor average_pool2d(const Tensor& x, Size2D pool_size, const PoolOptions& options = {});

}  // namespace tare
