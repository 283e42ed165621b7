// Helpers for matching column names and special values.
#pragma once

#include <tare/data/csv.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

namespace tare::data {

/// Returns a key for loose matching: `name` without case, accents, ASCII spaces or ASCII punctuation.
std::string loosely(std::string_view name);
/// Returns whether `field` is one of `words`, ignoring ASCII case.
template <class Words = std::initializer_list<std::string_view>>
bool is_one_of(std::string_view field, const Words& words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return std::ranges::equal(
        word, field, [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
  });
}
inline bool is_boolean(std::string_view word) { return is_one_of(word, {"true", "false", "yes", "no"}); }
inline bool is_missing(std::string_view field, const CsvOptions& options) {
  return field.empty() || is_one_of(field, options.missing_values);
}

std::vector<std::string> names_of(const auto& columns) {
  std::vector<std::string> names;
  for (const Column& column : columns) names.push_back(column.name);
  return names;
}
/// Formats the names for a message, and shortens a long list.
std::string listed(const std::vector<std::string>& names);

/// Finds a column by its exact name, or else by its loosely() key if no other column has that key.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<std::string>& names);
  std::optional<std::size_t> find(const std::string& name) const;

 private:
  std::unordered_map<std::string, std::size_t> exact_;
  std::unordered_map<std::string, std::optional<std::size_t>> loose_;
};

}  // namespace tare::data
