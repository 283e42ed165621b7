#pragma once

#include <functional>

#include "tokenizer/field.h"

namespace tare::models::tokens {

/// Splits text into words. A token never crosses a word boundary.
class PreTokenizer {
 public:
  using OnWord = std::function<void(std::string_view)>;
  using Step = std::function<void(std::string_view, const OnWord&)>;

  /// `overrides` may hold add_prefix_space.
  PreTokenizer(const Field& definition, const Field& overrides);

  /// Returns whether the pipeline has a ByteLevel step. Words are still passed on as raw bytes, and the model
  /// maps those to its own spelling.
  bool is_byte_level() const { return is_byte_level_; }
  /// Calls `on_word` for each word. Words are never empty.
  void split(std::string_view text, const OnWord& on_word) const;

 private:
  void add_steps(const Field& step, const Field& overrides);
  void split_from(std::size_t step, std::string_view text, const OnWord& on_word) const;

  std::vector<Step> steps_;
  bool is_byte_level_ = false;
};

}  // namespace tare::models::tokens
