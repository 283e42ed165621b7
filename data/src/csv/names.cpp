#include "csv/names.h"

#include "base/fail.h"
#include "text/utf8.h"

namespace tare::data {

std::string loosely(std::string_view name) {
  std::string key = folded(name);
  std::erase_if(key, [](char c) { return is_ascii(c) && !is_digit(c) && (c < 'a' || c > 'z'); });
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
