// The transforms of image.h for an image with bounding boxes and masks. The boxes and masks move with the
// pixels.
//
//   data::LabelledImage sample{.image = image, .boxes = boxes, .labels = labels};
//   sample = data::random_flip(data::resize(sample, 416), random);
#pragma once

#include <tare/data/image.h>

namespace tare::data {

/// An image with its annotations. Every member except `image` may be left undefined.
struct LabelledImage {
  Tensor image = {};   ///< `[height, width, channels]`.
  Tensor boxes = {};   ///< `[n, 4]`, as x1, y1, x2, y2 in pixels. The transforms convert integers to float32.
  Tensor labels = {};  ///< `[n, ...]`, with one label per box.
  Tensor masks = {};   ///< `[n, height, width]`, with one instance mask per box.
  /// `[height, width]` or `[height, width, channels]`. This is one mask for the whole image, such as the
  /// class of each pixel.
  Tensor mask = {};
};

/// Resizes the image with `method`, scales the boxes, and resizes the masks by nearest neighbour.
TARE_API LabelledImage resize(const LabelledImage& sample, Size2D size,
                              Resampling method = Resampling::bilinear);
/// Resizes the image, boxes and masks so that the shorter side is `side`, keeping the aspect ratio.
TARE_API LabelledImage resize_shorter_side(const LabelledImage& sample, std::int64_t side,
                                           Resampling method = Resampling::bilinear);

/// Crops the image and the masks, and clips the boxes. A box with no area left is dropped, together with its
/// label and its mask.
TARE_API LabelledImage crop(const LabelledImage& sample, std::int64_t top, std::int64_t left, Size2D size);
/// Crops the centre of the image. Boxes and masks are handled as in crop().
TARE_API LabelledImage center_crop(const LabelledImage& sample, Size2D size);
/// Crops at a random position. Boxes and masks are handled as in crop().
TARE_API LabelledImage random_crop(const LabelledImage& sample, Size2D size, Random& random,
                                   const CropOptions& options = {});

/// Flips the image, boxes and masks horizontally.
TARE_API LabelledImage flip_left_right(const LabelledImage& sample);
/// Flips the image, boxes and masks vertically.
TARE_API LabelledImage flip_up_down(const LabelledImage& sample);
/// Flips the image, boxes and masks together, with the probabilities in `options`.
TARE_API LabelledImage random_flip(const LabelledImage& sample, Random& random,
                                   const FlipOptions& options = {});

}  // namespace tare::data
