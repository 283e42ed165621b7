// UTF-8, and what the `tokenizers` library believes about characters.
//
// The parts of that library follow several versions of Unicode, from 8 to 17, and an id depends on each. So
// properties come from tables that were made by asking it, and not from the utf8proc that is installed.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tare::models::tokens {

constexpr bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

/// The length of the longest prefix that is UTF-8.
std::size_t valid_bytes(std::string_view bytes);
/// The length of the end that more bytes could make a character.
std::size_t unfinished_bytes(std::string_view bytes);
/// With U+FFFD for each longest stretch that could have begun a character, and for each other stray byte.
std::string repaired(std::string_view bytes);

// All that follows takes valid UTF-8.

/// Reads the character at `position`, and moves past it.
inline char32_t next_character(std::string_view text, std::size_t& position) {
  const auto lead = static_cast<unsigned char>(text[position++]);
  if (lead < 0x80) return lead;
  const int length = std::countl_one(lead);
  char32_t code = lead & (0x7FU >> length);
  for (int i = 1; i < length; ++i) code = code << 6 | (static_cast<unsigned char>(text[position++]) & 0x3FU);
  return code;
}

/// Reads the character before `position`, and moves to its start.
inline char32_t previous_character(std::string_view text, std::size_t& position) {
  while (is_continuation(text[--position])) {
  }
  std::size_t start = position;
  return next_character(text, start);
}

void append_multibyte(std::string& text, char32_t code);

inline void append(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
  } else {
    append_multibyte(text, code);
  }
}

std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

class CodeSet {
 public:
  constexpr explicit CodeSet(std::span<const char32_t> inversion_list) : bounds_(inversion_list) {
    for (char32_t code = 0; code < std::size(has_ascii_); ++code) has_ascii_[code] = search(code);
  }

  bool contains(char32_t code) const { return code < 0x80 ? has_ascii_[code] : search(code); }

 private:
  constexpr bool search(char32_t code) const {
    return (std::ranges::upper_bound(bounds_, code) - bounds_.begin()) % 2 == 1;
  }

  std::span<const char32_t> bounds_;
  bool has_ascii_[0x80] = {};
};

/// unicode_tables.h says what each holds.
extern const CodeSet spaces, punctuation, numerals, word_characters, controls, ideographs, nonspacing_marks,
    marks, normalizable;

/// Without regard to context, so a final sigma is like any other.
void append_lowercase(std::string& text, char32_t code);

/// A character of the same length in UTF-8, to which any PCRE2 gives the category that the library gives
/// `code`. For most it is `code` itself.
char32_t regex_stand_in(char32_t code);

}  // namespace tare::models::tokens
