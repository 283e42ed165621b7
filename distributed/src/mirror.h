// The replicas' copies of one tensor. The "home" is the replica whose copy uses the source tensor's memory.
//
// Note [Shared weights]
//
// CPU threads can skip the all-gather after a sharded update if they all read the same block of memory and
// each writes its shard there. That also keeps only one copy in the processor's cache. So after a run, if a
// weight is written only by sharded updates, all its copies point to the home's memory. Each copy still keeps
// its own memory allocated. That keeps memory plans exact, and lets a replica that writes to the weight in
// another way switch back to its own memory at once, without waiting for the others.
#pragma once

#include "tensor/impl.h"

namespace tare {

struct Mirror {
  struct Copy {
    std::shared_ptr<TensorImpl> impl;
    std::uint64_t version = 0;  ///< The storage's version when all copies were last known to be equal.

    std::uint64_t writes() const { return impl->storage->version - version; }
  };

  Mirror(const std::shared_ptr<TensorImpl>& source, std::uint64_t group, int home, std::vector<Copy> copies);
  /// Sharing must stop here, because a view of one copy may outlive the other copies.
  ~Mirror() { stop_sharing(); }
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  /// Records that all copies, and the source, now have equal values.
  void note_alike();

  /// Points all copies at the home's memory, if they qualify. The copies must be equal.
  void share_memory() const;
  /// Moves the copy whose storage is `block` back to its own memory.
  void stop_sharing(Storage& block) const;
  /// Moves all copies back to their own memory. Call it before destroying a copy that others may point to.
  void stop_sharing() const;

  std::weak_ptr<TensorImpl> source;
  std::shared_ptr<Storage> source_storage;
  std::uint64_t group;  ///< The id of the group's first replica.
  int home;             ///< -1 if no replica is on the source's device.
  std::vector<Copy> copies;
  std::uint64_t source_version = 0;
  bool may_differ = false;
  /// The gradient that the last run left on the source, and the version of its storage at that time.
  std::weak_ptr<TensorImpl> left_gradient;
  std::uint64_t left_version = 0;
  Tensor new_gradient;  ///< Set if the source's gradient has changed since the last run.
};

}  // namespace tare
