#pragma once

#include <functional>

#include "tokenizer/field.h"

namespace tare::models::tokens {

/// Rewrites text before it is split: case, accents, normal forms.
class Normalizer {
 public:
  using Step = std::function<std::string(std::string_view)>;

  /// `overrides` may hold do_lower_case, strip_accents and tokenize_chinese_chars.
  Normalizer(const Field& definition, const Field& overrides);

  std::string operator()(std::string_view text) const;

 private:
  void add_bert_steps(const Field& bert, const Field& overrides);

  std::vector<Step> steps_;
};

}  // namespace tare::models::tokens
