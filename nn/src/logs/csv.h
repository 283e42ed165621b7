// Writes CSV that spreadsheets interpret correctly.
#pragma once

#include <tare/nn/history.h>

namespace tare::nn {

/// Returns one line of CSV. Text is quoted as needed, and gets a leading apostrophe if it could start a
/// formula. Pass an empty string for an empty cell.
std::string csv_row(const std::vector<Hyperparameter>& cells, char separator = ',');

/// Returns `words` with each invalid UTF-8 byte replaced by U+FFFD.
std::string valid_utf8(std::string_view words);

/// Returns the names of all the scores, in order of first appearance.
std::vector<std::string> score_names(const std::vector<Scores>& all);

}  // namespace tare::nn
