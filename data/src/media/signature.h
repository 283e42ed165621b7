// Detects image and audio formats from a file's first bytes, and has helpers for reading binary headers.
#pragma once

#include <tare/core/tensor.h>

#include <bit>
#include <span>
#include <string_view>

namespace tare::data {

using ByteSpan = std::span<const std::byte>;

enum class Media : std::uint8_t { other, png, jpeg, webp, gif, bmp, wav, aiff, flac, ogg, mp3 };

/// The number of bytes that detection looks at.
inline constexpr std::size_t signature_bytes = 64;

Media media_of(ByteSpan start);
/// Describes a file for an error message, such as "a WebP image", "a web page or XML" or "empty".
std::string describe_content(ByteSpan start);

/// Checks that `bytes` is uint8 [length], and returns it contiguous and on the host.
Tensor encoded_bytes(std::string_view function, const Tensor& bytes);

inline bool has_at(ByteSpan bytes, std::size_t offset, std::string_view mark) {
  return offset <= bytes.size() && mark.size() <= bytes.size() - offset &&
         std::ranges::equal(bytes.subspan(offset, mark.size()), std::as_bytes(std::span(mark)));
}

/// Reads an unsigned number of `width` bytes. Returns 0 if it would extend past the end.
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
