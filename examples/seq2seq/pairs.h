// Pairs of texts, and their tokens.
#pragma once

#include <tare/data/csv.h>

#include <string>
#include <vector>

struct Pair {
  std::string source;
  std::vector<std::string> targets;  ///< Any of them is right.
};
using Pairs = std::vector<Pair>;

/// Lines of source, tab and target. Further columns are further targets.
Pairs read_pairs(const std::string& path, const tare::data::CsvOptions& options);

/// Lines of a word, a space and its phonemes, where "word(2)" is another pronunciation.
Pairs read_cmu_dictionary(const std::string& path);

/// One pair for each source, with all its targets.
Pairs merged(const Pairs& pairs);

/// Moves all pairs of every twentieth source, but of no more than 5,000, to the result.
Pairs hold_out(Pairs& pairs);

using Tokens = std::vector<std::string>;

/// `unit` is "character" or "word".
Tokens tokens_of(const std::string& text, const std::string& unit);
std::string joined(const Tokens& tokens, const std::string& unit);
