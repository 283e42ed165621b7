#pragma once

#include "tokenizer/field.h"

namespace tare::models::tokens {

/// Turns tokens into text in two stages: append_token() builds a draft, and finish() repairs and cleans it. A
/// stream can thus hold back the text that later tokens may change.
class Decoder {
 public:
  /// `cleans_text` is transformers' clean_up_tokenization_spaces.
  Decoder(const Field& definition, bool cleans_text);

  void append_token(std::string& draft, std::string_view token, bool is_first) const;
  /// Returns how many leading bytes of the draft can be finished now, whatever tokens follow.
  std::size_t settled_bytes(std::string_view draft) const;
  std::string finish(std::string_view draft) const;

 private:
  enum class Kind : std::uint8_t { spaced, byte_level, wordpiece };

  Kind kind_ = Kind::spaced;
  std::string prefix_;
  bool cleans_tokens_ = false;
  bool cleans_text_;
};

}  // namespace tare::models::tokens
