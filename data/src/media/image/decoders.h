// The decoder of each image format. A decoder returns the channels and orientation as stored in the file, and
// decode.cpp then converts, resizes and rotates the image.
#pragma once

#include <csetjmp>

#include "media/image/pixels.h"
#include "media/signature.h"

namespace tare::data {

/// A normal progressive JPEG has about ten scans. The limit exists because a scan of a few bytes can cost a
/// pass over the whole image.
inline constexpr int max_jpeg_scans = 256;
inline constexpr std::uint64_t max_image_file_bytes = std::uint64_t{4} << 30;

struct ImageRequest {
  /// Refuses an image that has, or would be resized to, too many pixels.
  void check(Size2D stored) const;
  /// Returns the size to resize to, before the orientation is applied.
  Size2D target(Size2D stored, Orientation orientation) const;
  /// Returns the orientation in an EXIF block, or no change if the option `upright` is off.
  Orientation orientation(ByteSpan exif) const;

  const std::string& name;
  ByteSpan bytes;
  const ImageOptions& options;
};

struct StoredImage {
  Tensor pixels;  ///< Grey, grey and alpha, RGB or RGBA.
  Size2D size;    ///< As in the file's header.
  Orientation orientation;
  int reduction = 1;  ///< The factor by which `pixels` is smaller than `size`.
};

StoredImage decode_png(const ImageRequest& request);
StoredImage decode_jpeg(const ImageRequest& request);
StoredImage decode_bmp(const ImageRequest& request);
// For an animation, these two return the first frame.
StoredImage decode_webp(const ImageRequest& request);
StoredImage decode_gif(const ImageRequest& request);

/// Runs `calls`, and returns false if libpng or libjpeg reports an error by longjmp(). That skips
/// destructors, so `calls` must not create any object that has one.
template <class Calls>
[[gnu::noinline]] bool completes(std::jmp_buf& escape, const Calls& calls) {
  if (setjmp(escape) != 0) return false;
  calls();
  return true;
}

}  // namespace tare::data
