// Helpers for state that the replicas hold in parts: sharded tables and sharded optimizer state.
#pragma once

#include "base/owner.h"
#include "replica/context.h"

namespace tare {

/// Describes which replicas hold the parts.
struct Holders {
  /// Returns the calling thread's group of replicas, or a single holder outside the replicas.
  static Holders current() {
    if (this_replica() == nullptr) return {1, 0, {default_device()}};
    return {this_replica()->count(), this_replica()->group->index_of(0), this_replica()->group->devices};
  }
  friend bool operator==(const Holders&, const Holders&) = default;

  bool are_ranks() const { return parts > std::ssize(devices); }

  int parts = 0, first = 0;
  std::vector<Device> devices = {};  ///< The devices of this process's parts, starting with part `first`.
};

/// Inside this scope, ops run eagerly, without gradients and as if outside the replicas. The host tensors
/// that they create do not count towards the cap.
struct HostWork {
  OutsideReplicas outside;
  Scoped<Mode> eager{this_thread.mode, Mode::eager};
  Scoped<bool> no_grad{this_thread.grad, false};
  OwnerScope owner{memory::Kind::data};
};

}  // namespace tare
