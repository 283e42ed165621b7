#include "tokenizer/normalizer.h"

#include "tokenizer/normal_forms.h"
#include "tokenizer/regex.h"
#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

/// Returns a step that calls `rewrite(result, code)` for each character, to append its replacement to
/// `result`.
Normalizer::Step for_each_character(auto rewrite) {
  return [rewrite](std::string_view text) {
    std::string result;
    result.reserve(text.size());
    for (std::size_t position = 0; position < text.size();) rewrite(result, next_character(text, position));
    return result;
  };
}

void append_cleaned(std::string& text, char32_t code) {
  if (!controls.contains(code)) append(text, spaces.contains(code) ? ' ' : code);
}

void append_spacing_ideographs(std::string& text, char32_t code) {
  const bool is_ideograph = ideographs.contains(code);
  if (is_ideograph) text += ' ';
  append(text, code);
  if (is_ideograph) text += ' ';
}

Normalizer::Step dropping(const CodeSet& set) {
  return for_each_character([&set](std::string& text, char32_t code) {
    if (!set.contains(code)) append(text, code);
  });
}

Normalizer::Step converting_to(NormalForm form) {
  return [form](std::string_view text) { return in_form(text, form); };
}

Normalizer::Step stripping(bool left, bool right) {
  return [left, right](std::string_view text) {
    if (left) text = without_leading_space(text);
    return std::string(right ? without_trailing_space(text) : text);
  };
}

Normalizer::Step prepending(const std::string& prefix) {
  return [prefix](std::string_view text) { return text.empty() ? "" : prefix + std::string(text); };
}

Normalizer::Step replacing(const Regex& pattern, const std::string& replacement) {
  return [pattern, replacement](std::string_view text) {
    std::string result;
    std::size_t done = 0;
    pattern.for_each_match(text, [&](std::size_t begin, std::size_t end) {
      result.append(text, done, begin - done).append(replacement);
      done = end;
    });
    result.append(text, done);
    return result;
  };
}

Normalizer::Step normalizer_step(const Field& step) {
  const std::string& type = step["type"].text();
  if (type == "NFC") return converting_to(nfc);
  if (type == "NFD") return converting_to(nfd);
  if (type == "NFKC") return converting_to(nfkc);
  if (type == "NFKD") return converting_to(nfkd);
  if (type == "Lowercase") return for_each_character(append_lowercase);
  if (type == "StripAccents") return dropping(marks);
  if (type == "Strip") return stripping(step["strip_left"].flag_or(true), step["strip_right"].flag_or(true));
  if (type == "Prepend") return prepending(step["prepend"].text());
  if (type == "Replace") return replacing(Regex(step["pattern"]), step["content"].text());
  step.refuse_as_unsupported("the normalizer " + type);
}

}  // namespace

Normalizer::Normalizer(const Field& definition, const Field& overrides) {
  for (const Field& step : steps_of(definition, "normalizers")) {
    if (step["type"].text() == "BertNormalizer") {
      add_bert_steps(step, overrides);
    } else {
      steps_.push_back(normalizer_step(step));
    }
  }
}

void Normalizer::add_bert_steps(const Field& bert, const Field& overrides) {
  const bool lowers = overrides["do_lower_case"].flag_or(bert["lowercase"].flag_or(true));
  if (bert["clean_text"].flag_or(true)) steps_.push_back(for_each_character(append_cleaned));
  if (overrides["tokenize_chinese_chars"].flag_or(bert["handle_chinese_chars"].flag_or(true))) {
    steps_.push_back(for_each_character(append_spacing_ideographs));
  }
  if ((overrides.has("strip_accents") ? overrides : bert)["strip_accents"].flag_or(lowers)) {
    steps_.push_back(converting_to(nfd));
    steps_.push_back(dropping(nonspacing_marks));
  }
  if (lowers) steps_.push_back(for_each_character(append_lowercase));
}

std::string Normalizer::operator()(std::string_view text) const {
  std::string result(text);
  for (const Step& step : steps_) result = step(result);
  return result;
}

}  // namespace tare::models::tokens
