#include "tokenizer/decoder.h"

#include "basics/replace_all.h"
#include "tokenizer/byte_level.h"
#include "tokenizer/unicode.h"

namespace tare::models::tokens {
namespace {

/// Removes the spaces before punctuation and within English contractions.
std::string cleaned(std::string text) {
  for (const std::string_view spaced : {" .", " ?", " !", " ,"}) replace_all(text, spaced, spaced.substr(1));
  replace_all(text, " ' ", "'");
  for (const std::string_view spaced : {" n't", " 'm", " 's", " 've", " 're"}) {
    replace_all(text, spaced, spaced.substr(1));
  }
  return text;
}

/// Returns whether this byte could be in the middle of a sequence that cleaned() replaces.
bool may_be_cleaned_with_next(char byte) {
  return std::string_view(" 'nvr").find(byte) != std::string_view::npos;
}

}  // namespace

Decoder::Decoder(const Field& definition, bool cleans_text) : cleans_text_(cleans_text) {
  for (const Field& step : steps_of(definition, "decoders")) {
    const std::string& type = step["type"].text();
    if (type != "ByteLevel" && type != "WordPiece") step.refuse_as_unsupported("the decoder " + type);
    if (kind_ != Kind::spaced) step.refuse_as_unsupported("the decoder " + type + " after another");
    kind_ = type == "ByteLevel" ? Kind::byte_level : Kind::wordpiece;
    prefix_ = step["prefix"].text_or("##");
    cleans_tokens_ = kind_ == Kind::wordpiece && step["cleanup"].flag_or(true);
  }
}

void Decoder::append_token(std::string& draft, std::string_view token, bool is_first) const {
  if (kind_ == Kind::byte_level) {
    const std::optional<std::string> bytes = bytes_spelled_by(token);
    draft += bytes ? *bytes : token;
    return;
  }
  const bool continues_word = !is_first && kind_ == Kind::wordpiece && token.starts_with(prefix_);
  std::string piece = is_first || continues_word ? "" : " ";
  piece += token.substr(continues_word ? prefix_.size() : 0);
  if (cleans_tokens_) {
    piece = cleaned(std::move(piece));
    replace_all(piece, " do not", " don't");
  }
  draft += piece;
}

std::size_t Decoder::settled_bytes(std::string_view draft) const {
  const std::size_t whole = draft.size() - unfinished_bytes(draft);
  return cleans_text_ && whole > 0 && may_be_cleaned_with_next(draft[whole - 1]) ? 0 : whole;
}

std::string Decoder::finish(std::string_view draft) const {
  return cleans_text_ ? cleaned(repaired(draft)) : repaired(draft);
}

}  // namespace tare::models::tokens
