// Writing CSV that a spreadsheet reads as it was meant.
#pragma once

#include <tare/nn/history.h>

namespace tare::nn {

/// Text stays text: it is quoted as needed, and gets an apostrophe in front if it could start a formula. An
/// empty cell is an empty text.
std::string csv_row(const std::vector<Hyperparameter>& cells, char separator = ',');

/// With U+FFFD for each byte that is no part of a character.
std::string valid_utf8(std::string_view words);

/// All that any of them has, in the order in which they first come.
std::vector<std::string> score_names(const std::vector<Scores>& all);

}  // namespace tare::nn
