#include "csv/names.h"

#include "runtime/fail.h"
#include "text/utf8.h"

namespace tare::data {

std::string loosely(std::string_view name) {
  std::string key;
  for (const char c : name) {
    if (c >= 'A' && c <= 'Z') key += static_cast<char>(c - 'A' + 'a');
    if ((c >= 'a' && c <= 'z') || is_digit(c) || !is_ascii(c)) key += c;
  }
  return key;
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t most = 30;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i)
    list += (i == 0 ? "" : ", ") + shown(names[i]);
  return names.size() > most ? text("{} and {} more", list, names.size() - most) : list;
}

NameIndex::NameIndex(const std::vector<std::string>& names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    exact_.emplace(names[i], i);
    if (const auto [entry, is_new] = loose_.emplace(loosely(names[i]), i); !is_new) entry->second.reset();
  }
  loose_.erase("");
}

std::optional<std::size_t> NameIndex::find(const std::string& name) const {
  if (const auto found = exact_.find(name); found != exact_.end()) return found->second;
  const auto found = loose_.find(loosely(name));
  return found != loose_.end() ? found->second : std::nullopt;
}

}  // namespace tare::data
