// Helpers that the image decoders and transforms share.
#pragma once

#include <tare/data/image.h>

#include "files/host_tensor.h"

namespace tare::data {

/// An image that is checked, contiguous and on the host.
struct Pixels {
  /// Errors name `function`.
  Pixels(std::string_view function, const Tensor& image);

  /// Returns an uninitialised image of `size`, with this image's rank, type and channels.
  Tensor blank(Size2D size) const;
  template <class T = std::byte>
  const T* data() const {
    return memory_of<T>(tensor).data();
  }
  std::int64_t pixel_bytes() const { return channels * static_cast<std::int64_t>(size_of(tensor.dtype())); }

  Tensor tensor;
  std::int64_t height, width, channels;
};

/// Throws a ValueError if the size is not positive or exceeds max_image_pixels.
void check_size(std::string_view function, Size2D size);
Size2D with_shorter_side(Size2D size, std::int64_t side);

/// The size of an image in pixels. It may be fractional, because the last row and column of a JPEG that was
/// decoded at a reduced scale cover only part of a pixel.
struct ImageExtent {
  double height, width;
};
Tensor resize_bilinear(const Pixels& image, ImageExtent extent, Size2D size);

/// A combination of flips and a transpose. The flips are applied first.
struct Orientation {
  bool mirror_rows = false;     ///< The last row becomes the first.
  bool mirror_columns = false;  ///< The last column becomes the first.
  bool transpose = false;

  Size2D operator()(Size2D size) const { return transpose ? Size2D(size.width, size.height) : size; }
};
Tensor reorient(const Pixels& image, Orientation orientation);
Orientation random_orientation(Random& random, const FlipOptions& options);

struct Region {
  std::int64_t top, left;
  Size2D size;
};

// These return the regions that crop(), center_crop() and random_crop() cut out.
Region given_region(const Pixels& image, std::int64_t top, std::int64_t left, Size2D size);
Region central_region(const Pixels& image, Size2D size);
Region random_region(const Pixels& image, Size2D size, Random& random, const CropOptions& options);
/// Copies a region of the image. Any part of the region outside the image is zero.
Tensor window(const Pixels& image, const Region& region);

/// Calls `body(bytes)`. Common sizes are passed as compile-time constants, so that copying a pixel is
/// inlined.
template <class Body>
void with_pixel_bytes(std::int64_t bytes, const Body& body) {
  switch (bytes) {
    case 1: return body(std::integral_constant<std::int64_t, 1>());
    case 3: return body(std::integral_constant<std::int64_t, 3>());
    case 4: return body(std::integral_constant<std::int64_t, 4>());
    case 12: return body(std::integral_constant<std::int64_t, 12>());
    default: return body(bytes);
  }
}

}  // namespace tare::data
