// Regular expressions. The `tokenizers` library uses Oniguruma and Tare uses PCRE2, so syntax on which the
// two engines disagree is refused.
#pragma once

#include <functional>
#include <memory>

#include "tokenizer/field.h"

namespace tare::models::tokens {

class Regex {
 public:
  using OnMatch = std::function<void(std::size_t begin, std::size_t end)>;

  /// Error messages name the file of `origin`.
  Regex(const std::string& pattern, const Field& origin);
  /// Reads a pattern of the form {"String": ...} or {"Regex": ...}.
  explicit Regex(const Field& pattern);

  /// `text` must be valid UTF-8.
  void for_each_match(std::string_view text, const OnMatch& on_match) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace tare::models::tokens
