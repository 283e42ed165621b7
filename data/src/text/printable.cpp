#include "text/printable.h"

#include "base/fail.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

/// Returns the length of the first character in bytes, or 0 if it is malformed or must be escaped.
std::size_t showable_bytes(std::string_view raw) {
  const auto [code, bytes] = first_character(raw);
  const bool is_control = code < ' ' || (code >= 0x7F && code < 0xA0);
  const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool is_no_character = code == 0xFFFE || code == 0xFFFF;
  return is_control || reorders || is_no_character ? 0 : bytes;
}

}  // namespace

std::string printable(std::string_view raw, std::size_t most) {
  std::string shown;
  while (!raw.empty() && shown.size() < most) {
    const std::size_t size = showable_bytes(raw);
    shown += size > 0 ? raw.substr(0, size) : text("\\x{:02x}", static_cast<unsigned char>(raw[0]));
    raw.remove_prefix(size > 0 ? size : 1);
  }
  return raw.empty() ? shown : shown + "...";
}

}  // namespace tare::data
