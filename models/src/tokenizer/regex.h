// The library's regular expressions are Oniguruma's. These are PCRE2's, where the two can be made to agree.
#pragma once

#include <functional>
#include <memory>

#include "tokenizer/field.h"

namespace tare::models::tokens {

class Regex {
 public:
  using OnMatch = std::function<void(std::size_t begin, std::size_t end)>;

  /// Errors are reported for `origin`.
  Regex(const std::string& pattern, const Field& origin);
  /// From {"String": ...} or {"Regex": ...}.
  explicit Regex(const Field& pattern);

  /// `text` must be valid UTF-8.
  void for_each_match(std::string_view text, const OnMatch& on_match) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace tare::models::tokens
