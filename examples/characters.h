#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Splits UTF-8 text into its characters, each of which may be several bytes long.
inline std::vector<std::string> split_characters(std::string_view text) {
  std::vector<std::string> characters;
  for (const char byte : text) {
    const bool continues = (static_cast<unsigned char>(byte) & 0xC0U) == 0x80 && !characters.empty();
    (continues ? characters.back() : characters.emplace_back()) += byte;
  }
  return characters;
}
