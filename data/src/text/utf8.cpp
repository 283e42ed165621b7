#include "text/utf8.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include <utf8proc.h>

namespace tare::data {

Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const auto bytes =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return bytes > 0 ? Character{static_cast<char32_t>(code), static_cast<std::size_t>(bytes)} : Character{};
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t bytes = first_character(text).bytes;
    if (bytes == 0) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

void append_character(std::string& text, char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(),
              bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data()));
}

std::string folded(std::string_view text) {
  utf8proc_uint8_t* mapped = nullptr;
  const auto bytes =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
                   static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD));
  const std::unique_ptr<void, decltype(&std::free)> owner(mapped, std::free);
  if (bytes < 0) return std::string(text);
  std::string plain;
  // Not UTF8PROC_STRIPMARK, which would also take the vowels out of Hindi and Thai.
  for (std::string_view rest(reinterpret_cast<const char*>(mapped), bytes); !rest.empty();) {
    const auto [code, size] = first_character(rest);
    if (code < 0x300 || code > 0x36F) plain += rest.substr(0, size);
    rest.remove_prefix(size);
  }
  return plain;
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
