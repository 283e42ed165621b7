#include "tokenizer/vocabulary.h"

#include <algorithm>
#include <bit>

namespace tare::models::tokens {

void Entries::add_token(std::string_view token, Id id) {
  tokens.push_back(token);
  ids.push_back(id);
}

bool Entries::add_merge(std::string_view line) {
  if (line.starts_with("#version")) return true;
  const std::size_t space = line.find(' ');
  if (space == std::string_view::npos || space != line.rfind(' ')) return false;
  merges.push_back(line.substr(0, space));
  merges.push_back(line.substr(space + 1));
  return true;
}

Vocabulary::Vocabulary(const Entries& entries)
    : tokens_(entries.tokens), ids_(entries.ids), slots_(std::bit_ceil(2 * ids_.size() + 1), none) {
  for (auto entry = static_cast<std::uint32_t>(ids_.size()); entry-- > 0;) {
    std::uint32_t& slot = slots_[slot_of(tokens_[entry])];
    if (slot != none) continue;
    slot = entry;
    if (ids_[entry] >= end()) entry_of_id_.resize(ids_[entry] + 1, none);
    entry_of_id_[ids_[entry]] = entry;
    longest_token_ = std::max(longest_token_, tokens_[entry].size());
    ++count_;
  }
}

std::size_t Vocabulary::slot_of(std::string_view token) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = std::hash<std::string_view>()(token) & mask;
  while (slots_[slot] != none && tokens_[slots_[slot]] != token) slot = (slot + 1) & mask;
  return slot;
}

std::optional<Id> Vocabulary::id_of(std::string_view token) const {
  const std::uint32_t entry = slots_[slot_of(token)];
  if (entry == none) return {};
  return ids_[entry];
}

std::optional<std::string_view> Vocabulary::token_of(Id id) const {
  if (id >= end() || entry_of_id_[id] == none) return {};
  return tokens_[entry_of_id_[id]];
}

}  // namespace tare::models::tokens
