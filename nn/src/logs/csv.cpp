#include "logs/csv.h"

#include <algorithm>

#include "text/utf8.h"

namespace tare::nn {
namespace {

std::string text_cell(std::string_view raw, char separator) {
  std::string words = valid_utf8(raw);
  const std::size_t first = words.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && std::string_view("=+-@").find(words[first]) != std::string_view::npos)
    words.insert(0, 1, '\'');
  // A spreadsheet may split at any of these, whichever the file uses.
  if (words.find_first_of(std::string("\",;\t\r\n") + separator) == std::string::npos) return words;
  std::string cell = "\"";
  for (const char c : words) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

}  // namespace

std::string csv_row(const std::vector<Hyperparameter>& cells, char separator) {
  std::string row;
  for (const Hyperparameter& cell : cells) {
    if (&cell != cells.data()) row += separator;
    const auto* words = std::get_if<std::string>(&cell.value);
    row += words != nullptr ? text_cell(*words, separator) : to_string(cell);
  }
  return row + '\n';
}

std::string valid_utf8(std::string_view words) {
  std::string valid;
  while (!words.empty()) {
    const std::size_t bytes = data::first_character(words).bytes;
    valid += bytes > 0 ? words.substr(0, bytes) : "\uFFFD";
    words.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return valid;
}

std::vector<std::string> score_names(const std::vector<Scores>& all) {
  std::vector<std::string> names;
  for (const Scores& scores : all) {
    for (const auto& [name, value] : scores.entries) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

}  // namespace tare::nn
