#include "memory/owner.h"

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

OwnerTag& current_owner() {
  thread_local OwnerTag owner;
  return owner;
}

}  // namespace tare
