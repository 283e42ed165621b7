// The size limits and the output size that the options of a call imply, for every decoder.
#include "base/fail.h"
#include "media/image/decoders.h"

namespace tare::data {

void ImageRequest::check(Size2D stored) const {
  if (stored.height * stored.width > options.max_pixels) {
    fail<FileError>(
        "{}: the image has {} x {} pixels, but the limit is {}; raise the option `max_pixels` to read it",
        name, stored.height, stored.width, with_commas(options.max_pixels));
  }
  if (!options.shorter_side) return;
  const Size2D size = with_shorter_side(stored, *options.shorter_side);
  if (size.height * size.width > std::min(options.max_pixels, max_image_pixels)) {
    fail<FileError>("{}: the image of {} x {} would be resized to {} x {}, which is too many pixels", name,
                    stored.height, stored.width, size.height, size.width);
  }
}

Size2D ImageRequest::target(Size2D stored, Orientation orientation) const {
  if (options.shorter_side) return with_shorter_side(stored, *options.shorter_side);
  return options.size ? orientation(*options.size) : stored;
}

}  // namespace tare::data
