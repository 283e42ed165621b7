#include "tokenizer/normal_forms.h"

#include <optional>
#include <vector>

#include <utf8proc.h>

#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

struct Scalar {
  char32_t code;
  int combining_class;  ///< 0 for a starter.
};

bool is_starter(Scalar scalar) { return scalar.combining_class == 0; }

void append_decomposed(std::vector<Scalar>& scalars, char32_t code, NormalForm form) {
  if (!normalizable.contains(code)) return scalars.push_back({code, 0});
  const auto options = utf8proc_option_t(UTF8PROC_DECOMPOSE | (form.is_compatible ? UTF8PROC_COMPAT : 0));
  utf8proc_int32_t parts[18];  // U+FDFA has the most.
  const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts, std::ssize(parts),
                                             options, nullptr);
  for (const utf8proc_int32_t part : std::span(parts, static_cast<std::size_t>(count))) {
    scalars.push_back({static_cast<char32_t>(part), utf8proc_get_property(part)->combining_class});
  }
}

void order_marks(std::vector<Scalar>& scalars) {
  for (auto end = scalars.begin(); end != scalars.end();) {
    const auto begin = std::find_if_not(end, scalars.end(), is_starter);
    end = std::find_if(begin, scalars.end(), is_starter);
    if (end - begin > 1) std::ranges::stable_sort(begin, end, {}, &Scalar::combining_class);
  }
}

std::optional<char32_t> composite_of(char32_t first, char32_t second) {
  // Some versions of utf8proc mistake the Hangul vowel U+11A7 for the final consonant of a syllable.
  if (second < 0x300 || second == 0x11A7) return {};
  utf8proc_int32_t pair[] = {static_cast<utf8proc_int32_t>(first), static_cast<utf8proc_int32_t>(second)};
  if (utf8proc_normalize_utf32(pair, 2, utf8proc_option_t(UTF8PROC_COMPOSE | UTF8PROC_STABLE)) != 1)
    return {};
  const auto composite = static_cast<char32_t>(pair[0]);
  return normalizable.contains(composite) ? std::optional(composite) : std::nullopt;
}

void compose(std::vector<Scalar>& scalars) {
  std::size_t kept = 0;
  Scalar* starter = nullptr;
  for (const Scalar scalar : scalars) {
    const bool reaches_starter =
        starter != nullptr &&
        (starter == &scalars[kept - 1] || scalars[kept - 1].combining_class < scalar.combining_class);
    if (const auto composite = reaches_starter ? composite_of(starter->code, scalar.code) : std::nullopt) {
      starter->code = *composite;
    } else {
      if (is_starter(scalar)) starter = &scalars[kept];
      scalars[kept++] = scalar;
    }
  }
  scalars.resize(kept);
}

}  // namespace

std::string in_form(std::string_view text, NormalForm form) {
  std::string result;
  result.reserve(text.size());
  std::vector<Scalar> scalars;
  const auto is_ascii = [&](std::size_t at) { return at == text.size() || (text[at] & 0x80) == 0; };
  // No character combines with anything before an ASCII character, so each ASCII character starts a run that
  // can be normalised independently.
  for (std::size_t position = 0; position < text.size();) {
    if (is_ascii(position) && is_ascii(position + 1)) {
      result += text[position++];
      continue;
    }
    scalars.clear();
    do {
      append_decomposed(scalars, next_character(text, position), form);
    } while (!is_ascii(position));
    order_marks(scalars);
    if (form.is_composed) compose(scalars);
    for (const Scalar scalar : scalars) append(result, scalar.code);
  }
  return result;
}

}  // namespace tare::models::tokens
