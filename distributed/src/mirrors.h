// Keeps the replicas' copies of all tensors that were created outside the replicas. Such a tensor stays one
// handle, and TensorImpl::of() gives each replica its own copy. So layers, optimizers and tensors captured by
// a loss need not be moved to each device.
//
// All copies of a tensor are made when any replica first uses it, and live as long as the tensor. The replica
// on the tensor's device (the "home") uses the tensor's own memory. The copies stay equal because every
// replica makes the same writes. After any other write, or a failure, the home's value is broadcast before
// the next run.
//
// With several processes, each rank has one copy. Weights and optimizer state get rank 0's value on first
// use, and again after the ranks have written to them differently.
//
// Plain host tensors, such as a data set, are not copied, and replicas may only read them.
#pragma once

#include <tare/core/tensor.h>

#include <unordered_map>

#include "replica/context.h"

namespace tare {

struct Mirror;
class Ranks;
class Storage;

class Mirrors {
 public:
  Mirrors(std::vector<Device> devices, std::uint64_t first_id, Ranks& ranks);
  ~Mirrors();
  Mirrors(const Mirrors&) = delete;
  Mirrors& operator=(const Mirrors&) = delete;

  // These are called on a replica's thread. `replica` is its local rank.

  /// Returns the replica's copy of `source`, or null if `source` needs no copies.
  const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source, int replica);
  /// Updates the replica's stale copies at the start of a run. This is a collective if any copy is stale.
  void catch_up(int replica);
  /// With several ranks, checks at the end of a run whether all ranks made the same writes.
  void compare_writes();
  /// Registers a variable that only this replica has, so that a failure clears its gradient too.
  void note_own_variable(const Tensor& x, int replica);

  /// Implements ReplicaState::stop_sharing().
  void stop_sharing(Storage& block);

  // These are called by the thread that starts a run, while the replicas are idle.

  void before_run();
  void after_run(bool succeeded);
  /// Copies every replica's shard of each weight to the weight's home. This is needed after collectives were
  /// aborted, possibly between a sharded update and its all-gather. The GPU of replica `stalled` is skipped.
  void collect_parts(int stalled);
  /// Frees the copies of a replica that will not run again.
  void release(int replica);

 private:
  using Blocks = std::vector<std::shared_ptr<Storage>>;

  std::shared_ptr<Mirror> find_or_make(const std::shared_ptr<TensorImpl>& source);
  std::shared_ptr<Mirror> make(const std::shared_ptr<TensorImpl>& source);
  /// Returns each replica's storage for `source`. Tensors that share memory get copies that share memory.
  Blocks blocks_for(const std::shared_ptr<Storage>& source);
  std::vector<std::shared_ptr<Mirror>> living();
  /// Makes all ranks agree on which tensors are stale.
  void agree_on_changes();
  /// Returns a stand-in for a copy, since a dry run allocates no real copies.
  const std::shared_ptr<TensorImpl>* imagined_copy_of(const std::shared_ptr<TensorImpl>& source, int replica);

  std::vector<Device> devices_;
  std::uint64_t first_id_;
  Ranks& ranks_;
  std::int64_t made_ = 0;
  bool ranks_wrote_alike_ = true;
  std::atomic<bool> has_caught_up_ = false;
  std::vector<std::weak_ptr<Mirror>> all_;  // Each mirror is owned by its source tensor.
  std::vector<std::shared_ptr<Mirror>> behind_;
  /// One map for each replica, so that lookups need no lock.
  std::vector<std::unordered_map<const TensorImpl*, std::weak_ptr<Mirror>>> seen_;
  std::vector<std::unordered_map<const TensorImpl*, std::weak_ptr<TensorImpl>>> own_variables_;
};

/// Replicas that each have a copy of the weights, and that sum their gradients in buckets.
class MirroredGroup final : public ReplicaGroup {
 public:
  MirroredGroup(const std::vector<Device>& devices, std::size_t bucket_bytes, Ranks& ranks = Ranks::alone())
      : ReplicaGroup(devices, ranks), mirrors(devices, first_id, ranks), bucket_bytes_(bucket_bytes) {}
  ~MirroredGroup() override { communicator = nullptr; }  // The communicator may still be using the copies.

  const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source,
                                             int local_rank) override {
    return mirrors.copy_of(source, local_rank);
  }
  void note_own_variable(const Tensor& x, int local_rank) override {
    mirrors.note_own_variable(x, local_rank);
  }
  void stop_sharing(Storage& block) override { mirrors.stop_sharing(block); }
  std::unique_ptr<GradientHook> new_gradient_hook() override;

  Mirrors mirrors;

 private:
  std::size_t bucket_bytes_;
};

}  // namespace tare
