// Wraps the model with its vocabularies, so that it maps text to text and can be saved as one file.
#pragma once

#include "model.h"
#include "pairs.h"

namespace seq2seq {

using Ids = std::vector<std::int64_t>;

/// Marks the end of a target. It is also the start token that the decoder is given first.
inline constexpr std::int64_t end_token = 0;

struct Language {
  /// Builds a vocabulary of the 30,000 most frequent tokens in `texts`.
  static Language of(const std::vector<std::string>& texts, const std::string& unit);
  Ids ids_of(const std::string& text) const;

  std::string unit;
  data::Vocabulary vocabulary;
};

struct Translator {
  Translator(Language source, Language target, const std::string& cell, std::int64_t units);
  static Translator load(const std::string& path);
  void save(const std::string& path) const;

  /// Translates each text by beam search, or greedily if `beam_width` is 1.
  std::vector<Tokens> translate(const std::vector<std::string>& texts, std::int64_t beam_width) const;

  Language source, target;
  Model model;
};

}  // namespace seq2seq
