// Convolution, pooling and resizing layers. Channels come last: sequences are `[batch, time, channels]`,
// images are `[batch, height, width, channels]`, and volumes are `[batch, depth, height, width, channels]`.
// In a padded batch of sequences, each sequence gets the result that it would get alone, and its length is
// updated to match.
//
//   nn::Sequential model{nn::Conv1D(32, 5, {.padding = Padding::causal}), nn::GlobalMaxPool()};
#pragma once

#include <tare/nn/module.h>
#include <tare/ops/conv.h>
#include <tare/ops/resample.h>

namespace tare::nn {

/// Options for the convolution layers. `Size` is an integer for sequences, Size2D for images and Size3D for
/// volumes. A single number applies to every spatial axis.
template <class Size>
struct ConvLayerOptions {
  Size strides = 1;
  Padding padding = Padding::valid;
  /// For transposed convolutions only; see Conv2DOptions::output_padding. It cannot be combined with
  /// Padding::same.
  std::optional<Size> output_padding = {};
  Size dilation_rate = 1;
  /// Splits the channels into this many groups, which are convolved separately.
  std::int64_t groups = 1;
  Activation activation = linear;
  bool use_bias = true;
  Initializer kernel_initializer = glorot_uniform;
  Initializer bias_initializer = constant(0);
  std::optional<Regularizer> kernel_regularizer = {};
  std::optional<Regularizer> bias_regularizer = {};
  DType dtype = float32;
};

namespace detail {

template <class Size, bool transposed>
class TARE_API Convolution : public Module {
 public:
  /// Creates a layer with `filters` output channels. The first call fixes the number of input channels.
  Convolution(std::int64_t filters, Size kernel_size, const ConvLayerOptions<Size>& options = {});
  Tensor forward(const Tensor& x) const override;

 private:
  Shape weight_shape(std::int64_t channels) const;

  std::int64_t filters_;
  Size kernel_size_;
  ConvLayerOptions<Size> options_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

}  // namespace detail

/// A convolution over sequences. Construct it as `Conv1D(filters, kernel_size, options)`, with
/// ConvLayerOptions. Its "weight" is `[filters, kernel_size, in / groups]`, and its "bias" is `[filters]`.
struct TARE_API Conv1D : detail::Convolution<std::int64_t, false> {
  using Convolution::Convolution;
};

/// A convolution over images. Construct it as `Conv2D(filters, kernel_size, options)`, with ConvLayerOptions.
/// Its "weight" is `[filters, height, width, in / groups]`, and its "bias" is `[filters]`.
struct TARE_API Conv2D : detail::Convolution<Size2D, false> {
  using Convolution::Convolution;
};

/// A convolution over volumes. Construct it as `Conv3D(filters, kernel_size, options)`, with
/// ConvLayerOptions. Its "weight" is `[filters, depth, height, width, in / groups]`, and its "bias" is
/// `[filters]`.
struct TARE_API Conv3D : detail::Convolution<Size3D, false> {
  using Convolution::Convolution;
};

/// A transposed convolution over sequences. It takes the same arguments as Conv1D. Its "weight" is
/// `[in, kernel_size, filters / groups]`, and its "bias" is `[filters]`.
struct TARE_API Conv1DTranspose : detail::Convolution<std::int64_t, true> {
  using Convolution::Convolution;
};

/// A transposed convolution over images. It takes the same arguments as Conv2D. Its "weight" is
/// `[in, height, width, filters / groups]`, and its "bias" is `[filters]`.
struct TARE_API Conv2DTranspose : detail::Convolution<Size2D, true> {
  using Convolution::Convolution;
};

/// A transposed convolution over volumes. It takes the same arguments as Conv3D. Its "weight" is
/// `[in, depth, height, width, filters / groups]`, and its "bias" is `[filters]`.
struct TARE_API Conv3DTranspose : detail::Convolution<Size3D, true> {
  using Convolution::Convolution;
};

/// Max pooling over sequences; see max_pool1d().
struct TARE_API MaxPool1D : Lambda {
  explicit MaxPool1D(std::int64_t pool_size = 2, const Pool1DOptions& options = {});
};

/// Max pooling over images; see max_pool2d().
struct TARE_API MaxPool2D : Lambda {
  explicit MaxPool2D(Size2D pool_size = 2, const Pool2DOptions& options = {});
};

/// Max pooling over volumes; see max_pool3d().
struct TARE_API MaxPool3D : Lambda {
  explicit MaxPool3D(Size3D pool_size = 2, const Pool3DOptions& options = {});
};

/// Average pooling over sequences; see average_pool1d().
struct TARE_API AveragePool1D : Lambda {
  explicit AveragePool1D(std::int64_t pool_size = 2, const Pool1DOptions& options = {});
};

/// Average pooling over images; see average_pool2d().
struct TARE_API AveragePool2D : Lambda {
  explicit AveragePool2D(Size2D pool_size = 2, const Pool2DOptions& options = {});
};

/// Average pooling over volumes; see average_pool3d().
struct TARE_API AveragePool3D : Lambda {
  explicit AveragePool3D(Size3D pool_size = 2, const Pool3DOptions& options = {});
};

/// Max pooling to a fixed output size, as in `AdaptiveMaxPool({7, 7})`; see adaptive_max_pool().
struct TARE_API AdaptiveMaxPool : Lambda {
  explicit AdaptiveMaxPool(const Shape& size);
};

/// Average pooling to a fixed output size, as in `AdaptiveAveragePool({7, 7})`; see adaptive_average_pool().
struct TARE_API AdaptiveAveragePool : Lambda {
  explicit AdaptiveAveragePool(const Shape& size);
};

/// Reduces sequences, images or volumes to `[batch, channels]` by taking each channel's maximum. Padding is
/// ignored, and an empty sequence gives 0.
struct TARE_API GlobalMaxPool : Lambda {
  GlobalMaxPool();
};

/// Reduces sequences, images or volumes to `[batch, channels]` by taking each channel's mean. Padding is
/// ignored, and an empty sequence gives 0.
struct TARE_API GlobalAveragePool : Lambda {
  GlobalAveragePool();
};

/// Repeats each time step of a sequence `size` times.
struct TARE_API UpSampling1D : Lambda {
  explicit UpSampling1D(std::int64_t size = 2);
};

using tare::Interpolation;

/// Options for UpSampling2D and UpSampling3D.
struct UpSampling2DOptions {
  Interpolation interpolation = Interpolation::nearest;
};

/// Enlarges the height and width of images by the integer factors in `size`.
struct TARE_API UpSampling2D : Lambda {
  explicit UpSampling2D(Size2D size = 2, const UpSampling2DOptions& options = {});
};

/// Enlarges the depth, height and width of volumes by the integer factors in `size`.
struct TARE_API UpSampling3D : Lambda {
  explicit UpSampling3D(Size3D size = 2, const UpSampling2DOptions& options = {});
};

/// Resizes the spatial axes of its input to a fixed size, as in `Resizing({64, 64})`; see interpolate().
struct TARE_API Resizing : Lambda {
  explicit Resizing(const Shape& size, const InterpolateOptions& options = {Interpolation::bilinear});
};

}  // namespace tare::nn
