#pragma once

#include <algorithm>
#include <map>

#include "replica/context.h"

namespace tare {

/// Holds a separate T for each replica, and one T that all other threads share.
template <class T>
class PerReplica {
 public:
  /// Returns the calling thread's T. On first use it calls `make`, which returns a shared_ptr to a new T.
  template <class Make>
  std::shared_ptr<T> own(const Make& make) {
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[this_replica_id()];
    if (entry.value != nullptr) return entry.value;
    if (this_replica() != nullptr) entry.group = this_replica()->group;
    const std::shared_ptr<T> made = entry.value = make();
    drop_ended();
    return made;
  }

  /// Returns every T, in the order of the replicas.
  std::vector<std::shared_ptr<T>> all() {
    const std::lock_guard lock(mutex_);
    drop_ended();
    std::vector<std::shared_ptr<T>> values;
    for (const auto& [id, entry] : entries_) values.push_back(entry.value);
    return values;
  }

 private:
  struct Entry {
    std::shared_ptr<T> value;
    std::optional<std::weak_ptr<ReplicaGroup>> group;
  };

  void drop_ended() {
    std::erase_if(entries_, [](const auto& pair) {
      const Entry& entry = pair.second;
      const auto group = entry.group ? entry.group->lock() : nullptr;
      return entry.value == nullptr || (entry.group && (group == nullptr || group->is_retired));
    });
  }

  std::mutex mutex_;
  std::map<std::uint64_t, Entry> entries_;
};

}  // namespace tare
