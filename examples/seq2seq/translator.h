// The model with all that it needs to go from text to text, which is also what is saved.
#pragma once

#include "model.h"
#include "pairs.h"

namespace seq2seq {

using Ids = std::vector<std::int64_t>;

/// It also stands before the first token of a target.
inline constexpr std::int64_t end_token = 0;

struct Language {
  /// The 30,000 commonest tokens of the texts.
  static Language of(const std::vector<std::string>& texts, const std::string& unit);
  Ids ids_of(const std::string& text) const;

  std::string unit;
  data::Vocabulary vocabulary;
};

struct Translator {
  Translator(Language source, Language target, const std::string& cell, std::int64_t units);
  static Translator load(const std::string& path);
  void save(const std::string& path) const;

  /// A `beam_width` of 1 is greedy.
  std::vector<Tokens> translate(const std::vector<std::string>& texts, std::int64_t beam_width) const;

  Language source, target;
  Model model;
};

}  // namespace seq2seq
