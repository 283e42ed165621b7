// Transforms an image together with its boxes and masks.
#include <tare/data/labelled_image.h>
#include <tare/ops/math.h>
#include <tare/ops/select.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "media/image/pixels.h"

namespace tare::data {
namespace {

Size2D checked_size(std::string_view function, const LabelledImage& sample) {
  const auto& [image, boxes, labels, masks, mask] = sample;
  const Pixels pixels(function, image);
  const Shape size{pixels.height, pixels.width};
  const auto require = [&](const Tensor& x, std::string_view what, const Shape& start, int most_rank,
                           std::string_view expected) {
    if (x.defined() &&
        (x.rank() < start.rank() || x.rank() > most_rank || x.shape().slice(0, start.rank()) != start))
      fail<ShapeError>("{}: got {} of {} for an image of {}, expected {}", function, what, x.shape(),
                       image.shape(), expected);
  };
  const Tensor& counted = boxes.defined() ? boxes : masks.defined() ? masks : labels;
  const std::int64_t count = counted.defined() && counted.rank() > 0 ? counted.shape()[0] : 0;
  require(boxes, "boxes", {count, 4}, 2, "[n, 4]");
  require(labels, "labels", {count}, Shape::max_rank, "one for each box");
  require(masks, "masks", join({count}, size), 3, "[n, height, width], with one for each box");
  require(mask, "a mask", size, 3, "its height and width");
  return {pixels.height, pixels.width};
}

/// Returns `sample` with its image replaced by `image`, and with `move` applied to each mask.
template <class Move>
LabelledImage with_pixels(LabelledImage sample, const Tensor& image, const Move& move) {
  sample.image = image;
  if (sample.mask.defined()) sample.mask = move(sample.mask);
  if (sample.masks.defined()) {
    const Tensor all = sample.masks.to(Device::cpu());
    sample.masks = empty(join({all.shape()[0]}, image.shape().slice(0, 2)), like(all));
    for (std::int64_t i = 0; i < all.shape()[0]; ++i) sample.masks[i].copy_from(move(all[i]));
  }
  return sample;
}

/// Replaces each box coordinate with `move(coordinate, axis)`, where x is axis 0, and keeps the corners
/// sorted.
template <class Move>
LabelledImage with_boxes(LabelledImage sample, const Move& move) {
  if (!sample.boxes.defined()) return sample;
  std::vector<double> sides = sample.boxes.to_vector<double>();
  for (std::size_t i = 0; i < sides.size(); ++i) {
    if (i % 4 >= 2) continue;
    if (!(sides[i] <= sides[i + 2])) {
      fail<ValueError>(
          "box {} goes from {} back to {}, but boxes are x1, y1, x2, y2; convert other formats with "
          "box_convert()",
          i / 4, sides[i], sides[i + 2]);
    }
    std::tie(sides[i], sides[i + 2]) = std::minmax({move(sides[i], i % 2), move(sides[i + 2], i % 2)});
  }
  sample.boxes =
      Tensor::from(sides, sample.boxes.shape()).to(sample.boxes.dtype() == float64 ? float64 : float32);
  return sample;
}

double extent_of(Size2D size, std::size_t axis) {
  return static_cast<double>(axis == 0 ? size.width : size.height);
}

LabelledImage cut(std::string_view function, const LabelledImage& sample, const Region& region) {
  checked_size(function, sample);
  const auto move = [&](const Tensor& x) { return window({function, x}, region); };
  LabelledImage result = with_boxes(with_pixels(sample, move(sample.image), move), [&](double side,
                                                                                       std::size_t axis) {
    return std::clamp(side - extent_of({region.top, region.left}, axis), 0.0, extent_of(region.size, axis));
  });
  if (!result.boxes.defined()) return result;
  const auto has_extent = [&](int axis) {
    return select(result.boxes, 1, axis + 2) > select(result.boxes, 1, axis);
  };
  const Tensor is_left = logical_and(has_extent(0), has_extent(1));
  for (Tensor* each : {&result.boxes, &result.labels, &result.masks}) {
    if (each->defined()) *each = boolean_mask(each->to(Device::cpu()), is_left);
  }
  return result;
}

LabelledImage mirrored(std::string_view function, const LabelledImage& sample, Orientation orientation) {
  const Size2D size = checked_size(function, sample);
  const auto move = [&](const Tensor& x) { return reorient({function, x}, orientation); };
  return with_boxes(with_pixels(sample, move(sample.image), move), [&](double side, std::size_t axis) {
    return (axis == 0 ? orientation.mirror_columns : orientation.mirror_rows) ? extent_of(size, axis) - side
                                                                              : side;
  });
}

}  // namespace

LabelledImage resize(const LabelledImage& sample, Size2D size, Resampling method) {
  const Size2D old = checked_size("resize", sample);
  const auto move = [&](const Tensor& x) { return resize(x, size, Resampling::nearest); };
  return with_boxes(
      with_pixels(sample, resize(sample.image, size, method), move),
      [&](double side, std::size_t axis) { return side * extent_of(size, axis) / extent_of(old, axis); });
}

LabelledImage resize_shorter_side(const LabelledImage& sample, std::int64_t side, Resampling method) {
  check_size("resize_shorter_side", side);
  return resize(sample, with_shorter_side(checked_size("resize_shorter_side", sample), side), method);
}

LabelledImage crop(const LabelledImage& sample, std::int64_t top, std::int64_t left, Size2D size) {
  return cut("crop", sample, given_region({"crop", sample.image}, top, left, size));
}

LabelledImage center_crop(const LabelledImage& sample, Size2D size) {
  return cut("center_crop", sample, central_region({"center_crop", sample.image}, size));
}

LabelledImage random_crop(const LabelledImage& sample, Size2D size, Random& random,
                          const CropOptions& options) {
  return cut("random_crop", sample, random_region({"random_crop", sample.image}, size, random, options));
}

LabelledImage flip_left_right(const LabelledImage& sample) {
  return mirrored("flip_left_right", sample, {.mirror_columns = true});
}

LabelledImage flip_up_down(const LabelledImage& sample) {
  return mirrored("flip_up_down", sample, {.mirror_rows = true});
}

LabelledImage random_flip(const LabelledImage& sample, Random& random, const FlipOptions& options) {
  return mirrored("random_flip", sample, random_orientation(random, options));
}

}  // namespace tare::data
