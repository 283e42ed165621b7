// A decoder gives the channels that its file has, the way up that it has them. decode.cpp does the rest.
#pragma once

#include <csetjmp>

#include "media/image/pixels.h"
#include "media/signature.h"

namespace tare::data {

/// A progressive JPEG has about ten. Each may take a pass over the whole image for a few bytes of file.
inline constexpr int max_jpeg_scans = 256;
inline constexpr std::uint64_t max_image_file_bytes = std::uint64_t{4} << 30;

struct ImageRequest {
  /// Refuses an image that has, or would be resized to, too many pixels.
  void check(Size2D stored) const;
  /// The size to resize to, before it is turned.
  Size2D target(Size2D stored, Orientation orientation) const;
  /// What the TIFF structure of an EXIF block says, if that is wanted.
  Orientation orientation(ByteSpan exif) const;

  const std::string& name;
  ByteSpan bytes;
  const ImageOptions& options;
};

struct StoredImage {
  Tensor pixels;  ///< Grey, grey and alpha, RGB or RGBA.
  Size2D size;    ///< As in the file's header.
  Orientation orientation;
  int reduction = 1;  ///< By which `pixels` is smaller than that.
};

StoredImage decode_png(const ImageRequest& request);
StoredImage decode_jpeg(const ImageRequest& request);
StoredImage decode_bmp(const ImageRequest& request);
// Of an animation, these two give the first frame.
StoredImage decode_webp(const ImageRequest& request);
StoredImage decode_gif(const ImageRequest& request);

/// libpng and libjpeg leave by longjmp() after an error, and this then returns false. No destructor runs on
/// the way, so `calls` must hold nothing that has one.
template <class Calls>
[[gnu::noinline]] bool completes(std::jmp_buf& escape, const Calls& calls) {
  if (setjmp(escape) != 0) return false;
  calls();
  return true;
}

}  // namespace tare::data
