#include "base/owner.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <span>

#include "base/fail.h"

namespace tare {
namespace {

std::string lines_for(const std::vector<memory::Owner>& owners, std::size_t most, std::size_t indent = 0) {
  constexpr std::size_t most_parts = 5;
  std::string lines;
  for (const memory::Owner& owner : std::span(owners).first(std::min(owners.size(), most))) {
    lines += text("{:>{}}  {}{}{}\n", owner.bytes, 12 + indent, owner.kind, owner.layer.empty() ? "" : " of ",
                  owner.layer);
    lines += lines_for(owner.parts, most_parts, indent + 4);
  }
  return lines;
}

}  // namespace

std::string list_owners(std::string_view title, const std::vector<memory::Owner>& owners, std::size_t most) {
  if (owners.empty()) return {};
  std::string lines = text("\n{}:\n{}", title, lines_for(owners, most));
  lines.pop_back();
  return lines;
}

Label intern(std::string_view text) {
  static std::mutex mutex;
  static auto* labels = new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  const auto known = labels->find(text);
  return &*(known != labels->end() ? known : labels->emplace(text).first);
}

void OwnerTotals::add(OwnerTag owner, std::size_t bytes) {
  bytes_[{owner.layer != nullptr ? std::string_view(*owner.layer) : "", owner.kind}] += bytes;
}

void OwnerTotals::add(const std::vector<memory::Owner>& owners) {
  for (const memory::Owner& owner : owners) add({intern(owner.layer), owner.kind}, owner.bytes.count());
}

std::vector<memory::Owner> OwnerTotals::largest_first() const {
  std::vector<memory::Owner> owners;
  for (const auto& [owner, bytes] : bytes_) {
    if (bytes > 0) owners.push_back({std::string(owner.first), owner.second, Bytes(bytes)});
  }
  std::ranges::stable_sort(owners, std::greater(), &memory::Owner::bytes);
  return owners;
}

}  // namespace tare
