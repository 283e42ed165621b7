// What the first bytes of an image or a sound say it is, and the means to read such headers.
#pragma once

#include <tare/core/tensor.h>

#include <bit>
#include <span>
#include <string_view>

namespace tare::data {

using ByteSpan = std::span<const std::byte>;

enum class Media : std::uint8_t { other, png, jpeg, webp, gif, bmp, wav, aiff, flac, ogg, mp3 };

/// No more than this is looked at.
inline constexpr std::size_t signature_bytes = 64;

Media media_of(ByteSpan start);
/// For a file that is not what was expected: "a WebP image", "a web page or XML", "empty".
std::string describe_content(ByteSpan start);

/// Checks that `bytes` is uint8 [length], and returns it contiguous and on the host.
Tensor encoded_bytes(std::string_view function, const Tensor& bytes);

inline bool has_at(ByteSpan bytes, std::size_t offset, std::string_view mark) {
  return offset <= bytes.size() && mark.size() <= bytes.size() - offset &&
         std::ranges::equal(bytes.subspan(offset, mark.size()), std::as_bytes(std::span(mark)));
}

/// An unsigned number of `width` bytes, or 0 if they are not all there.
inline std::uint64_t number_at(ByteSpan bytes, std::size_t offset, std::size_t width,
                               std::endian order = std::endian::big) {
  if (offset > bytes.size() || width > bytes.size() - offset) return 0;
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    const std::size_t next = order == std::endian::big ? i : width - 1 - i;
    value = value << 8U | std::to_integer<std::uint64_t>(bytes[offset + next]);
  }
  return value;
}

}  // namespace tare::data
