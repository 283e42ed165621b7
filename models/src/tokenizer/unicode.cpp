#include "tokenizer/unicode.h"

#include <optional>

#include <utf8proc.h>

#include "tokenizer/unicode_tables.h"

namespace tare::models::tokens {
namespace {

struct Utf8Sequence {
  /// The number of bytes that form a character or a valid prefix of one, and at least 1.
  std::size_t length;
  enum : std::uint8_t { whole, unfinished, invalid } state;
};

Utf8Sequence first_sequence(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {1, Utf8Sequence::whole};
  if (lead < 0xC2 || lead > 0xF4) return {1, Utf8Sequence::invalid};
  // The range of the second byte rules out overlong forms, surrogates, and codes beyond U+10FFFF.
  const int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  for (std::size_t i = 1; i < length; ++i) {
    if (i == bytes.size()) return {i, Utf8Sequence::unfinished};
    const auto byte = static_cast<unsigned char>(bytes[i]);
    if (i == 1 ? byte < low || byte > high : !is_continuation(bytes[i])) return {i, Utf8Sequence::invalid};
  }
  return {length, Utf8Sequence::whole};
}

std::optional<int> look_up(std::span<const tables::Run> runs, char32_t code) {
  const auto run = std::ranges::lower_bound(runs, code, {}, &tables::Run::last);
  if (run == runs.end() || code < run->first || (code - run->first) % run->step != 0) return {};
  return run->value;
}

constexpr CodeSet unassigned(tables::unassigned);

}  // namespace

constinit const CodeSet spaces(tables::spaces), punctuation(tables::punctuation), numerals(tables::numerals),
    word_characters(tables::word_characters), controls(tables::controls), ideographs(tables::ideographs),
    nonspacing_marks(tables::nonspacing_marks), marks(tables::marks), normalizable(tables::normalizable);

std::size_t valid_bytes(std::string_view bytes) {
  std::size_t end = 0;
  while (end < bytes.size()) {
    const auto [length, state] = first_sequence(bytes.substr(end));
    if (state != Utf8Sequence::whole) break;
    end += length;
  }
  return end;
}

std::size_t unfinished_bytes(std::string_view bytes) {
  for (std::size_t length = 1; length <= std::min<std::size_t>(bytes.size(), 3); ++length) {
    if (first_sequence(bytes.substr(bytes.size() - length)).state == Utf8Sequence::unfinished) return length;
  }
  return 0;
}

std::string repaired(std::string_view bytes) {
  std::string text;
  while (true) {
    const std::size_t valid = valid_bytes(bytes);
    text += bytes.substr(0, valid);
    if (valid == bytes.size()) return text;
    text += "\uFFFD";
    bytes.remove_prefix(valid + first_sequence(bytes.substr(valid)).length);
  }
}

void append_multibyte(std::string& text, char32_t code) {
  utf8proc_uint8_t bytes[4];
  const auto length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes);
  text.append(reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(length));
}

std::string_view without_leading_space(std::string_view text) {
  std::size_t start = 0;
  for (std::size_t next = 0; next < text.size() && spaces.contains(next_character(text, next));) start = next;
  return text.substr(start);
}

std::string_view without_trailing_space(std::string_view text) {
  std::size_t end = text.size();
  for (std::size_t next = end; next > 0 && spaces.contains(previous_character(text, next));) end = next;
  return text.substr(0, end);
}

void append_lowercase(std::string& text, char32_t code) {
  if (code < 0x80) {
    append(text, code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code);
  } else if (code == U'İ') {
    text += "i\u0307";  // The only capital that becomes two characters.
  } else {
    append(text, code + static_cast<char32_t>(look_up(tables::lowercase, code).value_or(0)));
  }
}

char32_t regex_stand_in(char32_t code) {
  constexpr char32_t first_disputed = tables::stand_ins[0].first;
  if (code < first_disputed) return code;
  if (const auto stand_in = look_up(tables::stand_ins, code)) return static_cast<char32_t>(*stand_in);
  if (!unassigned.contains(code)) return code;
  // A later version of Unicode may assign this code, so substitute an unassigned code of the same UTF-8
  // length. U+FFFF and U+10FFFF will never be assigned.
  return code < 0x800 ? 0x378 : code < 0x10000 ? 0xFFFF : 0x10FFFF;
}

}  // namespace tare::models::tokens
