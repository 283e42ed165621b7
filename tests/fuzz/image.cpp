#include <tare/data/image.h>

#include "fuzz/fuzz.h"

void tare::test::fuzz(const std::string& path, std::span<const std::byte> bytes) {
  constexpr std::int64_t few = 1 << 20;  // A small file can rightly hold a vast blank image.
  const data::ImageOptions choices[] = {
      {.max_pixels = few},
      {.channels = data::as_stored, .full_depth = true, .max_pixels = few},
      {.channels = 1, .size = Size2D(3, 5), .max_pixels = few},
      {.channels = 4, .shorter_side = 9, .full_depth = true, .max_pixels = few},
      {.size = 7, .palette_indices = true, .max_pixels = few},
  };
  const data::ImageOptions& options = choices[bytes.size() % std::size(choices)];
  bytes.size() % 2 == 0 ? data::decode_image(bytes, options) : data::read_image(path, options);
}
