#include "tokenizer/regex.h"

#include <array>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "basics/errors.h"
#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string pcre2_message(int code) {
  PCRE2_UCHAR message[256] = {};
  pcre2_get_error_message(code, message, std::size(message));
  return reinterpret_cast<const char*>(message);
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

/// Returns the length of the escape at the start of `rest`, and whether PCRE2 and Oniguruma agree on it.
std::pair<std::size_t, bool> first_escape(std::string_view rest) {
  if (starts_with_any(rest, {"\\p{", "\\P{", "\\x{"})) {
    const std::size_t length = std::min(rest.find('}'), rest.size() - 1) + 1;
    // Short names are general categories, on which the engines agree. Long names are scripts.
    return {length, rest[1] == 'x' || length <= std::size("\\p{Lu}") - 1};
  }
  constexpr std::string_view disputed = "bBcCeEgGhHkKNoOpPQRuvVwWXyY";
  return {2, rest.size() > 1 && disputed.find(rest[1]) == std::string_view::npos};
}

/// Returns the first piece of syntax that Oniguruma interprets differently from PCRE2, or an empty view.
std::string_view disputed_syntax(std::string_view rest) {
  bool is_in_class = false;
  while (!rest.empty()) {
    std::size_t length = 1;
    if (rest[0] == '\\') {
      const auto [escape_length, is_agreed] = first_escape(rest);
      if (!is_agreed) return rest.substr(0, escape_length);
      length = escape_length;
    } else if (is_in_class) {
      if (starts_with_any(rest, {"[", "&&"})) return rest.substr(0, 2);
      is_in_class = rest[0] != ']';
    } else if (rest[0] == '[') {
      is_in_class = true;
    } else if (starts_with_any(rest, {"}+", "{,", "(*"})) {
      return rest.substr(0, 2);
    } else if (rest.starts_with("(?") &&
               !starts_with_any(rest.substr(2), {":", "i:", "=", "!", "<=", "<!", ">"})) {
      return rest.substr(0, 3);
    }
    rest.remove_prefix(length);
  }
  return {};
}

std::string escaped(std::string_view literal) {
  std::string pattern;
  for (std::size_t position = 0; position < literal.size();) {
    pattern += fmt::format("\\x{{{:x}}}", static_cast<std::uint32_t>(next_character(literal, position)));
  }
  return pattern;
}

/// Returns a copy of the text with regex_stand_in() applied, which keeps all byte offsets. Returns an empty
/// string if no character needs replacing.
std::string with_stand_ins(std::string_view text) {
  std::string copy;
  for (std::size_t position = 0; position < text.size();) {
    const std::size_t start = position;
    const char32_t code = next_character(text, position);
    const char32_t stand_in = code < 0x80 ? code : regex_stand_in(code);
    if (stand_in == code) continue;
    copy += text.substr(copy.size(), start - copy.size());
    append(copy, stand_in);
  }
  if (!copy.empty()) copy += text.substr(copy.size());
  return copy;
}

struct Match {
  std::size_t begin, end;
};

std::optional<Match> find_match(const pcre2_code* code, std::string_view text, std::size_t start) {
  thread_local const Owned<pcre2_match_data> data(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  thread_local const Owned<pcre2_match_context> limits(pcre2_match_context_create(nullptr),
                                                       pcre2_match_context_free);
  if (!data || !limits) throw std::bad_alloc();
  // This limit is enough for any pattern that takes linear time, however long the match.
  const std::size_t steps = 10'000'000 + 64 * text.size();
  pcre2_set_match_limit(limits.get(), static_cast<std::uint32_t>(std::min<std::size_t>(steps, UINT32_MAX)));
  const auto search = [&](std::uint32_t options) {
    return pcre2_match(code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), start,
                       options | PCRE2_NO_UTF_CHECK, data.get(), limits.get());
  };
  int result = search(0);
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) result = search(PCRE2_NO_JIT);  // The interpreter uses the heap.
  if (result == PCRE2_ERROR_NOMATCH) return {};
  if (result < 0) refuse<ValueError>("the tokenizer's pattern fails on this text: {}", pcre2_message(result));
  const PCRE2_SIZE* offsets = pcre2_get_ovector_pointer(data.get());
  return Match{offsets[0], offsets[1]};
}

}  // namespace

struct Regex::Compiled {
  Owned<pcre2_code> code;
  bool uses_categories;
};

Regex::Regex(const std::string& pattern, const Field& origin) {
  if (const std::string_view syntax = disputed_syntax(pattern); !syntax.empty()) {
    origin.refuse_as_unsupported(fmt::format("{} in the pattern {}", repaired(syntax), pattern));
  }
  const std::string full = "(*LF)" + pattern;
  int error = 0;
  PCRE2_SIZE offset = 0;
  Owned<pcre2_code> code(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(full.data()), full.size(),
                                       PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, nullptr),
                         pcre2_code_free);
  if (!code) origin.refuse_as_unsupported(fmt::format("the pattern {}: {}", pattern, pcre2_message(error)));
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);  // Where that fails, the pattern is interpreted.
  const auto has = [&](const char* escape) { return pattern.find(escape) != std::string::npos; };
  const bool uses_categories = std::ranges::any_of(std::array{"\\p", "\\P", "\\s", "\\S", "\\d", "\\D"}, has);
  compiled_ = std::make_shared<const Compiled>(Compiled{std::move(code), uses_categories});
}

Regex::Regex(const Field& pattern)
    : Regex(pattern["String"] ? escaped(pattern["String"].text()) : pattern["Regex"].text(), pattern) {}

void Regex::for_each_match(std::string_view text, const OnMatch& on_match) const {
  const std::string copy = compiled_->uses_categories ? with_stand_ins(text) : "";
  if (!copy.empty()) text = copy;
  std::optional<std::size_t> last_end;
  for (std::size_t start = 0; !text.empty();) {
    const auto match = find_match(compiled_->code.get(), text, start);
    if (!match) return;
    if (match->end != last_end) {
      on_match(match->begin, match->end);
      last_end = start = match->end;
    } else if (start < text.size()) {
      next_character(text, start);  // An empty match does not count right after another match.
    } else {
      return;
    }
  }
}

}  // namespace tare::models::tokens
