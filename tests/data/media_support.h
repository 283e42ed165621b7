// Helpers for the image and audio tests, which hold file contents in strings.
#pragma once

#include <zlib.h>

#include "data/array_files.h"
#include "support/expect.h"

namespace tare::test {

inline std::span<const std::byte> bytes_of(const std::string& file) { return std::as_bytes(std::span(file)); }

inline std::string big_endian(std::uint64_t value, int width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(value >> (8 * width));
  return bytes;
}

inline std::uint32_t crc_of(std::span<const std::byte> bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Returns an image that is smooth enough to survive JPEG, and differs in each channel and direction.
inline Tensor gradient_image(std::int64_t height, std::int64_t width, std::int64_t channels) {
  std::vector<std::uint8_t> levels;
  for (std::int64_t y = 0; y < height; ++y) {
    for (std::int64_t x = 0; x < width; ++x) {
      for (std::int64_t c = 0; c < channels; ++c)
        levels.push_back(20 + 20 * c + 50 * y / height + 110 * x / width);
    }
  }
  return Tensor::from(levels, {height, width, channels});
}

/// Returns an EXIF block with two entries. The second entry is the orientation.
inline std::string exif_block(int orientation, bool big) {
  const auto number = big ? big_endian : little_endian;
  const auto entry = [&](int tag, int value) {
    return number(tag, 2) + number(3, 2) + number(1, 4) + number(value, 2) + number(0, 2);
  };
  return (big ? "MM" : "II") + number(42, 2) + number(8, 4) + number(2, 2) + entry(0x0100, 6) +
         entry(0x0112, orientation) + number(0, 4);
}

}  // namespace tare::test
