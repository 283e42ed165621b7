#pragma once

#include <functional>

#include "tokenizer/field.h"

namespace tare::models::tokens {

/// Splits text into words, which no token spans.
class PreTokenizer {
 public:
  using OnWord = std::function<void(std::string_view)>;
  using Step = std::function<void(std::string_view, const OnWord&)>;

  /// `overrides` may hold add_prefix_space.
  PreTokenizer(const Field& definition, const Field& overrides);

  /// Whether the model's tokens spell bytes. The words are left as they are, for the model to translate.
  bool is_byte_level() const { return is_byte_level_; }
  /// No word is empty.
  void split(std::string_view text, const OnWord& on_word) const;

 private:
  void add_steps(const Field& step, const Field& overrides);
  void split_from(std::size_t step, std::string_view text, const OnWord& on_word) const;

  std::vector<Step> steps_;
  bool is_byte_level_ = false;
};

}  // namespace tare::models::tokens
