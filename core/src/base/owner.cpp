#include "base/owner.h"

#include <algorithm>
#include <mutex>
#include <set>

namespace tare {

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
