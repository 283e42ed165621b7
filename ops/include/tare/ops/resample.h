// Differentiable resizing of sequences, images and volumes, whose channels come last.
//
//   interpolate(images, {37, 50}, {.mode = Interpolation::bilinear});
//   adaptive_average_pool(images, {7, 7});
//
// A `size` has one extent for each axis between the batch and the channels. The results match PyTorch's. A
// padded batch cannot be resized along time, and throws a ValueError.
#pragma once

#include <tare/core/tensor.h>

namespace tare {

/// How an output pixel is computed from the input pixels around it. The modes are those of PyTorch.
enum class Interpolation : std::uint8_t {
  nearest,        ///< Copies the input pixel at or just before the output pixel's position.
  nearest_exact,  ///< Copies the input pixel whose centre is nearest, as in Pillow and TensorFlow.
  bilinear,       ///< Interpolates linearly along each axis, however many axes there are.
  bicubic,        ///< Interpolates with a cubic filter along each axis.
  area,           ///< Averages the input pixels in a window, as adaptive_average_pool() does.
};

/// Options of interpolate(). `align_corners` and `antialias` apply only to the modes `bilinear` and
/// `bicubic`, and cannot both be set.
struct InterpolateOptions {
  Interpolation mode = Interpolation::nearest;
  /// If true, the centres of the corner pixels of the input and output line up. Otherwise their outer edges
  /// do.
  bool align_corners = false;
  bool antialias = false;  ///< If true, the filter is widened when shrinking, as in Pillow.
};

/// Resizes `x` to `size`. Integer tensors, such as segmentation masks, can use only the modes `nearest` and
/// `nearest_exact`.
TARE_API Tensor interpolate(const Tensor& x, const Shape& size, const InterpolateOptions& options = {});

/// Applies average pooling with windows chosen so that the output has the given `size`. Neighbouring windows
/// overlap if an output extent does not divide the input extent.
TARE_API Tensor adaptive_average_pool(const Tensor& x, const Shape& size);
/// Applies max pooling with windows chosen so that the output has the given `size`. If several elements tie,
/// the first gets the gradient.
TARE_API Tensor adaptive_max_pool(const Tensor& x, const Shape& size);

/// What grid_sample() reads outside an image: zeros, the nearest border pixel, or a mirror image.
enum class GridPadding : std::uint8_t { zeros, border, reflection };

/// Options of grid_sample().
struct GridSampleOptions {
  Interpolation mode = Interpolation::bilinear;   ///< Either `bilinear` or `nearest`.
  GridPadding padding_mode = GridPadding::zeros;  ///< What is read outside the image.
  /// If true, -1 and 1 are the centres of the corner pixels. Otherwise they are the outer edges of the image.
  bool align_corners = false;
};

/// Samples `images` at the points in `grid`, as a spatial transformer does. `images` is
/// [batch, height, width, channels], `grid` is [batch, ..., 2], and the result is [batch, ..., channels].
/// Each point is (x, y), where (-1, -1) is the top left of the image and (1, 1) is the bottom right.
/// Gradients flow to both the images and the grid.
TARE_API Tensor grid_sample(const Tensor& images, const Tensor& grid, const GridSampleOptions& options = {});

}  // namespace tare
