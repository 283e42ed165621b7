// Crops, flips and rotations. These transforms only move pixels, so they support any type.
#include <cstring>

#include "base/fail.h"
#include "media/image/pixels.h"

namespace tare::data {
namespace {

/// By how much the padded image is larger than the crop.
Size2D slack(std::string_view function, const Pixels& image, Size2D size, std::int64_t padding = 0) {
  check_size(function, size);
  const Size2D room(image.height + 2 * padding - size.height, image.width + 2 * padding - size.width);
  if (room.height < 0 || room.width < 0) {
    fail<ShapeError>("{}: got an image of {} x {}, which is too small for a crop of {} x {}; resize it first",
                     function, image.height, image.width, size.height, size.width);
  }
  return room;
}

/// Returns `count / 2`, rounding half to even as torchvision does.
std::int64_t half_of(std::int64_t count) { return count / 2 + (count % 4 == 3 ? 1 : 0); }

}  // namespace

Tensor window(const Pixels& image, const Region& region) {
  const auto& [top, left, size] = region;
  if (top == 0 && left == 0 && size.height == image.height && size.width == image.width) return image.tensor;
  const std::int64_t y0 = std::max<std::int64_t>(top, 0), y1 = std::min(top + size.height, image.height);
  const std::int64_t x0 = std::max<std::int64_t>(left, 0), x1 = std::min(left + size.width, image.width);
  Tensor result = image.blank(size);
  const std::span<std::byte> out = memory_of(result);
  if (y1 - y0 < size.height || x1 - x0 < size.width) std::ranges::fill(out, std::byte{0});
  const std::byte* in = image.data();
  const std::int64_t bytes = image.pixel_bytes();
  for (std::int64_t y = y0; y < y1 && x0 < x1; ++y) {
    std::memcpy(&out[((y - top) * size.width + x0 - left) * bytes], in + (y * image.width + x0) * bytes,
                (x1 - x0) * bytes);
  }
  return result;
}

Tensor reorient(const Pixels& image, Orientation orientation) {
  if (!orientation.mirror_rows && !orientation.mirror_columns && !orientation.transpose) return image.tensor;
  std::int64_t corner = 0, down = image.width, across = 1;  // In pixels of the input.
  if (orientation.mirror_rows) corner += (image.height - 1) * std::exchange(down, -down);
  if (orientation.mirror_columns) corner += (image.width - 1) * std::exchange(across, -across);
  if (orientation.transpose) std::swap(down, across);

  const Size2D size = orientation({image.height, image.width});
  Tensor result = image.blank(size);
  const std::byte* in = image.data();
  std::byte* out = memory_of(result).data();
  with_pixel_bytes(image.pixel_bytes(), [=](auto bytes) {
    for (std::int64_t y = 0; y < size.height; ++y) {
      for (std::int64_t x = 0; x < size.width; ++x)
        std::memcpy(out + (y * size.width + x) * bytes, in + (corner + y * down + x * across) * bytes, bytes);
    }
  });
  return result;
}

Region given_region(const Pixels& image, std::int64_t top, std::int64_t left, Size2D size) {
  const Size2D room = slack("crop", image, size);
  if (top < 0 || left < 0 || top > room.height || left > room.width) {
    fail<ShapeError>("crop: {} x {} at row {} and column {} goes outside the image of {} x {}", size.height,
                     size.width, top, left, image.height, image.width);
  }
  return {top, left, size};
}

Region central_region(const Pixels& image, Size2D size) {
  const Size2D room = slack("center_crop", image, size);
  return {half_of(room.height), half_of(room.width), size};
}

Region random_region(const Pixels& image, Size2D size, Random& random, const CropOptions& options) {
  if (options.padding < 0 || options.padding > max_image_pixels) {
    fail<ValueError>("random_crop: got a padding of {}, expected from 0 to {}", options.padding,
                     with_commas(max_image_pixels));
  }
  const Size2D room = slack("random_crop", image, size, options.padding);
  const std::int64_t top = random.integer(0, room.height + 1), left = random.integer(0, room.width + 1);
  return {top - options.padding, left - options.padding, size};
}

Orientation random_orientation(Random& random, const FlipOptions& options) {
  for (const double chance : {options.left_right, options.up_down}) {
    if (!(chance >= 0 && chance <= 1))
      fail<ValueError>("random_flip: got a probability of {}, expected 0 to 1", chance);
  }
  return {.mirror_rows = random.chance(options.up_down), .mirror_columns = random.chance(options.left_right)};
}

Tensor crop(const Tensor& image, std::int64_t top, std::int64_t left, Size2D size) {
  const Pixels pixels("crop", image);
  return window(pixels, given_region(pixels, top, left, size));
}

Tensor center_crop(const Tensor& image, Size2D size) {
  const Pixels pixels("center_crop", image);
  return window(pixels, central_region(pixels, size));
}

Tensor random_crop(const Tensor& image, Size2D size, Random& random, const CropOptions& options) {
  const Pixels pixels("random_crop", image);
  return window(pixels, random_region(pixels, size, random, options));
}

Tensor flip_left_right(const Tensor& image) {
  return reorient({"flip_left_right", image}, {.mirror_columns = true});
}

Tensor flip_up_down(const Tensor& image) { return reorient({"flip_up_down", image}, {.mirror_rows = true}); }

Tensor random_flip(const Tensor& image, Random& random, const FlipOptions& options) {
  return reorient({"random_flip", image}, random_orientation(random, options));
}

}  // namespace tare::data
