#include "text/words.h"

#include <array>

#include <utf8proc.h>

#include "files/host_tensor.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

enum class Role : std::uint8_t { letter, space, mark };

constexpr Role role_of_ascii(char c) {
  if (c == ' ' || (c >= '\t' && c <= '\r')) return Role::space;
  const bool is_letter = (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
  return is_letter || c < ' ' || c > '~' ? Role::letter : Role::mark;
}

Role role_of(char32_t code) {
  const char category = *utf8proc_category_string(static_cast<utf8proc_int32_t>(code));
  return category == 'Z' || code == 0x85 ? Role::space : category == 'P' ? Role::mark : Role::letter;
}

struct Piece {
  Role role;
  std::size_t bytes;
};

/// A byte that is not UTF-8 counts as a letter.
Piece first_piece(std::string_view text) {
  if (is_ascii(text[0])) return {role_of_ascii(text[0]), 1};
  const auto [code, bytes] = first_character(text);
  return bytes == 0 ? Piece{Role::letter, 1} : Piece{role_of(code), bytes};
}

}  // namespace

std::size_t Words::word_bytes() const {
  std::size_t end = 0;
  while (end < rest_.size()) {
    const auto [role, bytes] = first_piece(rest_.substr(end));
    if (role == Role::space) break;
    if (role == Role::mark && options_.split_punctuation) {
      if (end == 0) return bytes;
      const std::string_view mark = rest_.substr(end, bytes), after = rest_.substr(end + bytes);
      if ((mark != "'" && mark != "\u2019") || after.empty() || first_piece(after).role != Role::letter)
        break;
    }
    end += bytes;
  }
  return end;
}

std::string_view Words::lowered(std::string_view word) {
  if (std::ranges::all_of(word, [](char c) { return is_ascii(c) && (c < 'A' || c > 'Z'); })) return word;
  lowered_.clear();
  while (!word.empty()) {
    const auto [code, bytes] = first_character(word);
    if (bytes == 0) {
      lowered_ += word[0];
    } else {
      append_character(lowered_, utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
    }
    word.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return lowered_;
}

std::string_view Words::next() {
  while (!rest_.empty()) {
    const auto [role, bytes] = first_piece(rest_);
    if (role != Role::space) break;
    rest_.remove_prefix(bytes);
  }
  const std::string_view word = rest_.substr(0, word_bytes());
  rest_.remove_prefix(word.size());
  return options_.lowercase ? lowered(word) : word;
}

std::vector<std::string> split_words(std::string_view text, const WordOptions& options) {
  std::vector<std::string> all;
  Words words(text, options);
  for (std::string_view word = words.next(); !word.empty(); word = words.next()) all.emplace_back(word);
  return all;
}

Tensor encode(std::string_view text, const Vocabulary& vocabulary, const EncodeOptions& options) {
  std::vector<std::int64_t> ids;
  ids.reserve(text.size() / 4 + 2);
  if (options.start) ids.push_back(*options.start);
  Words words(text, options.words);
  for (std::string_view word = words.next(); !word.empty(); word = words.next()) {
    ids.push_back(vocabulary.id(word));
  }
  if (options.end) ids.push_back(*options.end);
  Tensor result = host_tensor({std::ssize(ids)}, int64);
  std::ranges::copy(ids, memory_of<std::int64_t>(result).begin());
  return result;
}

}  // namespace tare::data
