// Reads the orientation from an EXIF block. The block is a TIFF file: a byte order, then the offset of a
// table of 12-byte entries, each with a tag, a type, a count and a value. Editors often leave the block
// broken. Like image viewers, this code then keeps the stored orientation.
#include <array>

#include "media/image/decoders.h"

namespace tare::data {
namespace {

constexpr std::uint64_t orientation_tag = 0x0112, long_type = 4;

/// Indexed by the tag's value minus 1.
constexpr std::array<Orientation, 8> orientations = {{
    {},
    {.mirror_columns = true},
    {.mirror_rows = true, .mirror_columns = true},
    {.mirror_rows = true},
    {.transpose = true},
    {.mirror_rows = true, .transpose = true},
    {.mirror_rows = true, .mirror_columns = true, .transpose = true},
    {.mirror_columns = true, .transpose = true},
}};

}  // namespace

Orientation ImageRequest::orientation(ByteSpan exif) const {
  if (has_at(exif, 0, {"Exif\0\0", 6})) exif = exif.subspan(6);
  if (!options.upright || !(has_at(exif, 0, "II") || has_at(exif, 0, "MM"))) return {};
  const std::endian order = has_at(exif, 0, "II") ? std::endian::little : std::endian::big;
  const auto number = [&](std::size_t offset, std::size_t width) {
    return number_at(exif, offset, width, order);
  };

  const std::size_t table = number(4, 4), end = std::min(table + 2 + 12 * number(table, 2), exif.size());
  for (std::size_t entry = table + 2; entry < end; entry += 12) {
    if (number(entry, 2) != orientation_tag) continue;
    const std::uint64_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    if (value >= 1 && value <= orientations.size()) return orientations[value - 1];
  }
  return {};
}

}  // namespace tare::data
