#include "text/words.h"

#include <array>
#include <clocale>
#include <cwctype>

#include "files/host_tensor.h"
#include "runtime/fail.h"
#include "text/utf8.h"

namespace tare::data {
namespace {

enum class Role : std::uint8_t { letter, space, mark };

struct Range {
  char32_t first, last;
  Role role;
};

constexpr auto ranges = std::to_array<Range>(
    {{'\t', '\r', Role::space},     {' ', ' ', Role::space},      {'!', '/', Role::mark},
     {':', '@', Role::mark},        {'[', '`', Role::mark},       {'{', '~', Role::mark},
     {0x85, 0x85, Role::space},     {0xA0, 0xA0, Role::space},    {0xA1, 0xA1, Role::mark},
     {0xAB, 0xAB, Role::mark},      {0xBB, 0xBB, Role::mark},     {0xBF, 0xBF, Role::mark},
     {0x60C, 0x60C, Role::mark},    {0x61F, 0x61F, Role::mark},   {0x964, 0x965, Role::mark},
     {0x2000, 0x200A, Role::space}, {0x2010, 0x2027, Role::mark}, {0x2028, 0x2029, Role::space},
     {0x202F, 0x202F, Role::space}, {0x2030, 0x205E, Role::mark}, {0x205F, 0x205F, Role::space},
     {0x3000, 0x3000, Role::space}, {0x3001, 0x3003, Role::mark}, {0x3008, 0x3011, Role::mark},
     {0xFF01, 0xFF0F, Role::mark},  {0xFF1A, 0xFF20, Role::mark}});

constexpr Role role_of(char32_t code) {
  const auto* range = std::ranges::lower_bound(ranges, code, {}, &Range::last);
  return range != ranges.end() && range->first <= code ? range->role : Role::letter;
}

constexpr auto ascii_roles = [] {
  std::array<Role, 128> roles{};
  for (char32_t code = 0; code < roles.size(); ++code) roles[code] = role_of(code);
  return roles;
}();

struct Piece {
  Role role;
  std::size_t bytes;
};

/// A byte that is not UTF-8 counts as a letter.
Piece first_piece(std::string_view text) {
  if (is_ascii(text[0])) return {ascii_roles[static_cast<unsigned char>(text[0])], 1};
  const auto [code, bytes] = first_character(text);
  return bytes == 0 ? Piece{Role::letter, 1} : Piece{role_of(code), bytes};
}

/// By Unicode's tables, whatever the locale of the process.
char32_t lower_case(char32_t code) {
  if (code < 0x80) return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  if (unicode == nullptr)
    fail<ValueError>("the option `lowercase` needs the locale C.UTF-8, which is absent");
  return towlower_l(code, unicode);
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
      append_character(lowered_, lower_case(code));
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
