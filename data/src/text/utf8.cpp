#include "text/utf8.h"

#include <algorithm>

namespace tare::data {

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t bytes = first_character(text).bytes;
    if (bytes == 0) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

void append_character(std::string& text, char32_t code) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((more == 0 ? 0 : 0xFF80U >> more) | code >> (6 * more));
  for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3FU));
}

std::string shown(std::string_view text) {
  constexpr std::size_t most_bytes = 60;
  std::string result = "'";
  while (!text.empty() && result.size() < most_bytes) {
    const auto [code, bytes] = first_character(text);
    append_character(result, bytes == 0 ? U'?' : std::max(code, U' '));
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return result + (text.empty() ? "'" : "...'");
}

}  // namespace tare::data
