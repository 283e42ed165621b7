// Reads, splits and tokenizes pairs of source and target texts.
#pragma once

#include <tare/data/csv.h>

#include <string>
#include <vector>

struct Pair {
  std::string source;
  std::vector<std::string> targets;  ///< Any of these counts as a correct output.
};
using Pairs = std::vector<Pair>;

/// Reads lines of the form source, tab, target. Any further columns are alternative targets.
Pairs read_pairs(const std::string& path, const tare::data::CsvOptions& options);

/// Reads lines of a word, a space and its phonemes. "word(2)" marks a second pronunciation of "word".
Pairs read_cmu_dictionary(const std::string& path);

/// Merges pairs that have the same source into one pair with all their targets.
Pairs merged(const Pairs& pairs);

/// Removes every twentieth source (at most 5,000) from `pairs`, and returns them with all their targets.
Pairs hold_out(Pairs& pairs);

using Tokens = std::vector<std::string>;

/// Splits `text` into tokens. `unit` is "character" or "word".
Tokens tokens_of(const std::string& text, const std::string& unit);
std::string joined(const Tokens& tokens, const std::string& unit);
