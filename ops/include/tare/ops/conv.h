// Convolution and pooling, with the channels last. Sequences are [batch, time, channels], images are
// [batch, height, width, channels], and volumes are [batch, depth, height, width, channels].
//
// The 1-D functions accept padded batches. Each sequence gets the result that it would get alone, and the
// result carries the new lengths. The 2-D and 3-D functions throw a ValueError for a padded batch.
//
//   conv2d(images, filters, {.strides = 2, .padding = Padding::same});
//   max_pool2d(images, 2);
#pragma once

#include <tare/core/tensor.h>
#include <tare/ops/assemble.h>

namespace tare {

/// A size in two dimensions: either one number for both, or `{height, width}`.
struct TARE_API Size2D {
  Size2D(std::int64_t both) : height(both), width(both) {}
  Size2D(std::int64_t height, std::int64_t width) : height(height), width(width) {}

  std::int64_t height, width;
};

/// A size in three dimensions: either one number for all three, or `{depth, height, width}`.
struct TARE_API Size3D {
  Size3D(std::int64_t all) : depth(all), height(all), width(all) {}
  Size3D(std::int64_t depth, std::int64_t height, std::int64_t width)
      : depth(depth), height(height), width(width) {}

  std::int64_t depth, height, width;
};

/// The padding of a convolution or a pooling window: either a rule such as `Padding::same`, or explicit
/// margins.
struct Padding {
  /// The rules from which margins can be computed.
  enum Rule : std::uint8_t {
    valid,  ///< No padding.
    /// Pads so that the output size is the input size divided by the stride, rounded up. If the total padding
    /// is odd, the extra element goes at the end.
    same,
    causal,  ///< Pads only before the start, so that no output depends on a later input.
  };

  /// Pads according to a rule.
  Padding(Rule rule = valid) : rule(rule) {}
  /// Pads by the same amount on all sides.
  Padding(std::int64_t each) : Padding(Margin{each, each}) {}
  /// Deleted, so that `true` is not mistaken for a padding of 1.
  Padding(std::same_as<bool> auto) = delete;
  /// Pads a sequence, or every spatial axis of an image or a volume, by the given margin.
  Padding(Margin each) : Padding(each, each, each) {}
  /// Pads the height and the width of an image by separate margins.
  Padding(Margin rows, Margin columns) : rows(rows), columns(columns) {}
  /// Pads the depth, the height and the width of a volume by separate margins.
  Padding(Margin depth, Margin rows, Margin columns) : rows(rows), columns(columns), depth(depth) {}

  Rule rule = valid;
  Margin rows, columns, depth;
};

/// Options of conv2d() and conv2d_transpose(). They have the meanings that they have in Keras.
struct Conv2DOptions {
  Size2D strides = 1;
  Padding padding = {};
  Size2D dilation_rate = 1;
  std::int64_t groups = 1;
  Tensor bias = {};  ///< An optional bias, with one element for each output channel.
  /// For transposed convolutions only: the extra size added at the end of each output axis, which must be
  /// less than the stride. The default is 0, except that, as in Keras, an unpadded output is at least the
  /// input size times the stride.
  std::optional<Size2D> output_padding = {};
};

/// Options of conv1d() and conv1d_transpose(). Conv2DOptions describes the members.
struct Conv1DOptions {
  std::int64_t strides = 1;
  Padding padding = {};
  std::int64_t dilation_rate = 1;
  std::int64_t groups = 1;
  Tensor bias = {};
  std::optional<std::int64_t> output_padding = {};
};

/// Options of conv3d() and conv3d_transpose(). Conv2DOptions describes the members.
struct Conv3DOptions {
  Size3D strides = 1;
  Padding padding = {};
  Size3D dilation_rate = 1;
  std::int64_t groups = 1;
  Tensor bias = {};
  std::optional<Size3D> output_padding = {};
};

/// Convolves images with `filters` of shape [out channels, height, width, in channels / groups]. As in other
/// frameworks, this is a cross-correlation: the filters are not flipped.
TARE_API Tensor conv2d(const Tensor& x, const Tensor& filters, const Conv2DOptions& options = {});
/// Convolves sequences with `filters` of shape [out channels, kernel size, in channels / groups].
TARE_API Tensor conv1d(const Tensor& x, const Tensor& filters, const Conv1DOptions& options = {});
/// Convolves volumes with `filters` of shape [out channels, depth, height, width, in channels / groups].
TARE_API Tensor conv3d(const Tensor& x, const Tensor& filters, const Conv3DOptions& options = {});

/// Computes the transposed convolution of images, which is the gradient of conv2d() with respect to its
/// input. `filters` has the shape [in channels, height, width, out channels / groups].
///
/// With Padding::same, the output size is the input size times the stride, and unlike in Keras,
/// `output_padding` cannot be set. Padding::causal throws a ValueError.
TARE_API Tensor conv2d_transpose(const Tensor& x, const Tensor& filters, const Conv2DOptions& options = {});
/// Computes the transposed convolution of sequences, with `filters` of shape
/// [in channels, kernel size, out channels / groups]. The limits on padding of conv2d_transpose() apply.
TARE_API Tensor conv1d_transpose(const Tensor& x, const Tensor& filters, const Conv1DOptions& options = {});
/// Computes the transposed convolution of volumes, with `filters` of shape
/// [in channels, depth, height, width, out channels / groups]. The limits on padding of conv2d_transpose()
/// apply.
TARE_API Tensor conv3d_transpose(const Tensor& x, const Tensor& filters, const Conv3DOptions& options = {});

/// Options of max_pool2d() and average_pool2d().
struct Pool2DOptions {
  std::optional<Size2D> strides = {};  ///< The default is the pool size.
  Padding padding = {};                ///< Each margin must be smaller than the pool size.
};

/// Options of max_pool1d() and average_pool1d(). Pool2DOptions describes the members.
struct Pool1DOptions {
  std::optional<std::int64_t> strides = {};
  Padding padding = {};
};

/// Options of max_pool3d() and average_pool3d(). Pool2DOptions describes the members.
struct Pool3DOptions {
  std::optional<Size3D> strides = {};
  Padding padding = {};
};

/// Returns the maximum of each window of an image. If several elements tie, the first gets the gradient.
TARE_API Tensor max_pool2d(const Tensor& x, Size2D pool_size, const Pool2DOptions& options = {});
/// Returns the maximum of each window of a sequence. If several elements tie, the first gets the gradient.
TARE_API Tensor max_pool1d(const Tensor& x, std::int64_t pool_size, const Pool1DOptions& options = {});
/// Returns the maximum of each window of a volume. If several elements tie, the first gets the gradient.
TARE_API Tensor max_pool3d(const Tensor& x, Size3D pool_size, const Pool3DOptions& options = {});
/// Returns the average of each window of an image. Padding does not count towards the average.
TARE_API Tensor average_pool2d(const Tensor& x, Size2D pool_size, const Pool2DOptions& options = {});
/// Returns the average of each window of a sequence. Padding does not count towards the average.
TARE_API Tensor average_pool1d(const Tensor& x, std::int64_t pool_size, const Pool1DOptions& options = {});
/// Returns the average of each window of a volume. Padding does not count towards the average.
TARE_API Tensor average_pool3d(const Tensor& x, Size3D pool_size, const Pool3DOptions& options = {});

}  // namespace tare
