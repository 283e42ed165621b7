#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tare::data {

/// In small letters, and without ASCII's spaces and punctuation.
std::string loosely(std::string_view name);
/// For a message. A long list is cut short.
std::string listed(const std::vector<std::string>& names);

/// Finds a column by its exact name, or else by one that only that column has loosely().
class NameIndex {
 public:
  explicit NameIndex(const std::vector<std::string>& names);
  std::optional<std::size_t> find(const std::string& name) const;

 private:
  std::unordered_map<std::string, std::size_t> exact_;
  std::unordered_map<std::string, std::optional<std::size_t>> loose_;
};

}  // namespace tare::data
