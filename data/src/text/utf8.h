// Small operations on UTF-8 text.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tare::data {

struct Character {
  char32_t code;
  std::size_t bytes;  ///< 0 if it is not valid UTF-8.
};

/// The first character of `text`, which must not be empty.
Character first_character(std::string_view text);

inline bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_blank(char c) { return c == ' ' || c == '\t'; }

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

bool is_utf8(std::string_view text);
void append_character(std::string& text, char32_t code);
/// Returns `text` with case folded, accents removed, and variants such as full-width forms normalised.
std::string folded(std::string_view text);
/// Formats `text` for a message: in quotes, on one line, and shortened if it is long.
std::string shown(std::string_view text);

/// Lets a container of strings be searched with a string_view. It is deliberately not noexcept, which makes
/// libstdc++ cache each hash.
struct TextHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>()(text); }
};

}  // namespace tare::data
