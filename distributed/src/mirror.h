// The replicas' copies of one tensor.
//
// Note [Shared weights]
//
// Threads on the CPU need not gather the parts of a sharded update, if all read one block and each writes its
// part there. That also keeps a single copy in the processor's cache. So after a run, the copies of a weight
// that is written in no other way show the home's memory. They keep their own, so that plans hold, and so
// that a replica that does write in another way can go back to it at once, whatever the others are doing.
#pragma once

#include "tensor/impl.h"

namespace tare {

struct Mirror {
  struct Copy {
    std::shared_ptr<TensorImpl> impl;
    std::uint64_t version = 0;  ///< Of its memory, when all were last known to be alike.

    std::uint64_t writes() const { return impl->storage->version - version; }
  };

  Mirror(const std::shared_ptr<TensorImpl>& source, std::uint64_t group, int home, std::vector<Copy> copies);
  /// A view of a copy may outlast the others.
  ~Mirror() { stop_sharing(); }
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  void note_alike();

  /// If its copies allow it. They must be alike.
  void share_memory() const;
  /// For the block of one copy.
  void stop_sharing(Storage& block) const;
  /// Before a copy goes, since others may show its memory.
  void stop_sharing() const;

  std::weak_ptr<TensorImpl> source;
  std::shared_ptr<Storage> source_storage;
  std::uint64_t group;  ///< The id of its first replica.
  int home;             ///< -1 if no replica is on the source's device.
  std::vector<Copy> copies;
  std::uint64_t source_version = 0;
  bool may_differ = false;
  /// The gradient that the source was left with, and the version of its memory then.
  std::weak_ptr<TensorImpl> left_gradient;
  std::uint64_t left_version = 0;
  Tensor new_gradient;  ///< If the source has been given another since.
};

}  // namespace tare
