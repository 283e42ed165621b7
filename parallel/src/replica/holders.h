// For what the replicas keep in parts: sharded tables, and sharded optimizer state.
#pragma once

#include "base/owner.h"
#include "replica/context.h"

namespace tare {

/// Who has the parts.
struct Holders {
  /// The replicas of the calling thread, or else that thread alone.
  static Holders current() {
    if (this_replica() == nullptr) return {1, 0, {default_device()}};
    return {this_replica()->count(), this_replica()->group->index_of(0), this_replica()->group->devices};
  }
  friend bool operator==(const Holders&, const Holders&) = default;

  bool are_ranks() const { return parts > std::ssize(devices); }

  int parts = 0, first = 0;
  std::vector<Device> devices = {};  ///< Of the parts in this process, from `first` on.
};

/// Ops run at once, as they would outside the replicas, and what they make is outside the cap.
struct HostWork {
  OutsideReplicas outside;
  Scoped<Mode> eager{this_thread.mode, Mode::eager};
  Scoped<bool> no_grad{this_thread.grad, false};
  OwnerScope owner{memory::Kind::data};
};

}  // namespace tare
