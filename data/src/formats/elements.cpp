#include "formats/elements.h"

#include <bit>
#include <cstring>

#include "base/fail.h"
#include "files/host_tensor.h"

namespace tare::data {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class T>
T reversed(T value) {
  if constexpr (sizeof(T) == 2) return static_cast<T>(__builtin_bswap16(value));
  if constexpr (sizeof(T) == 4) return static_cast<T>(__builtin_bswap32(value));
  if constexpr (sizeof(T) == 8) return static_cast<T>(__builtin_bswap64(value));
  return value;
}

template <class From, class To>
void convert(std::span<const std::byte> stored, bool is_big_endian, std::byte* out) {
  for (std::size_t i = 0; i < stored.size() / sizeof(From); ++i) {
    From value = 0;
    std::memcpy(&value, &stored[i * sizeof(From)], sizeof(From));
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): extending the sign is the purpose.
    const auto result = static_cast<To>(is_big_endian ? reversed(value) : value);
    std::memcpy(out + i * sizeof(To), &result, sizeof(To));
  }
}

/// Floating-point numbers only need their bytes swapped, so they are handled as integers of the same width.
auto converter_for(const Encoding& encoding) {
  if (encoding.dtype == boolean) return convert<std::uint8_t, bool>;
  const bool widens = encoding.width < size_of(encoding.dtype);
  switch (encoding.width) {
    case 1: return widens ? convert<std::int8_t, std::int32_t> : convert<std::uint8_t, std::uint8_t>;
    case 2:
      if (!widens) return convert<std::uint16_t, std::uint16_t>;
      return encoding.is_unsigned ? convert<std::uint16_t, std::int32_t>
                                  : convert<std::int16_t, std::int32_t>;
    case 4: return widens ? convert<std::uint32_t, std::int64_t> : convert<std::uint32_t, std::uint32_t>;
    default: return convert<std::uint64_t, std::uint64_t>;
  }
}

void require_exact(const Tensor& x, const Encoding& encoding, const std::string& where) {
  if (!encoding.is_unsigned || encoding.width < sizeof(std::uint64_t)) return;
  for (const std::uint64_t value : memory_of<std::uint64_t>(x)) {
    if (value <= INT64_MAX) continue;
    fail<FileError>(
        "{}: the uint64 {} does not fit int64; save the array with astype(np.float64), or with "
        "view(np.int64) "
        "to keep its bits",
        where, std::to_string(value));
  }
}

}  // namespace

Tensor decode_elements(std::span<const std::byte> stored, const Shape& shape, const Encoding& encoding,
                       const std::string& where) {
  Tensor x = host_tensor(shape, encoding.dtype);
  converter_for(encoding)(stored, encoding.is_big_endian, memory_of(x).data());
  require_exact(x, encoding, where);
  return x;
}

Tensor read_elements(const ReadBytes& read, const Shape& shape, const Encoding& encoding,
                     const std::string& where) {
  Tensor x = host_tensor(shape, encoding.dtype);
  const std::span<std::byte> out = memory_of(x);
  if (encoding.is_native()) {
    read(out);
    return x;
  }
  constexpr std::int64_t at_once = 1 << 15;
  const std::int64_t count = x.elements();
  std::vector<std::byte> part;
  for (std::int64_t done = 0; done < count; done += at_once) {
    part.resize(std::min(count - done, at_once) * encoding.width);
    read(part);
    converter_for(encoding)(part, encoding.is_big_endian, &out[done * size_of(encoding.dtype)]);
  }
  require_exact(x, encoding, where);
  return x;
}

std::optional<std::size_t> stored_bytes(const Shape& shape, const Encoding& encoding) {
  // Count 0 as 1, so that an empty axis cannot hide huge ones.
  auto bound = static_cast<double>(encoding.width);
  for (const std::int64_t extent : shape) bound *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  if (bound > 0x1p56) return std::nullopt;
  return shape.elements() * encoding.width;
}

}  // namespace tare::data
