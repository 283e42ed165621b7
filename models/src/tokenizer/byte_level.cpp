#include "tokenizer/byte_level.h"

#include <array>

#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

/// Bytes that are printable in Latin-1 map to themselves. The others map to characters from U+0100 upwards.
constexpr auto character_of_byte = [] {
  std::array<char32_t, 256> characters = {};
  for (char32_t byte = 0, spare = 0x100; byte < characters.size(); ++byte) {
    const bool is_printable = (byte > ' ' && byte <= '~') || (byte > 0xA0 && byte != 0xAD);
    characters[byte] = is_printable ? byte : spare++;
  }
  return characters;
}();

constexpr auto byte_of_character = [] {
  std::array<std::optional<char>, std::ranges::max(character_of_byte) + 1> bytes = {};
  for (std::size_t byte = 0; byte < 256; ++byte) bytes[character_of_byte[byte]] = static_cast<char>(byte);
  return bytes;
}();

}  // namespace

std::string spelling_of(std::string_view bytes) {
  std::string token;
  for (const char byte : bytes) append(token, character_of_byte[static_cast<unsigned char>(byte)]);
  return token;
}

std::optional<std::string> bytes_spelled_by(std::string_view token) {
  std::string bytes;
  for (std::size_t position = 0; position < token.size();) {
    const char32_t code = next_character(token, position);
    if (code >= byte_of_character.size() || !byte_of_character[code]) return {};
    bytes += *byte_of_character[code];
  }
  return bytes;
}

}  // namespace tare::models::tokens
