// A tensor that was made outside the replicas is one handle with a copy on each. TensorImpl::of() gives a
// replica its own, so layers, optimizers and whatever a loss has captured need no placing.
//
// Copies are made when any replica first touches the tensor, for all at once, and last as long as it does.
// The replica on its device, the home, shares its memory. Replicas stay alike because each makes the same
// writes; after any other write, or a failure, the home's value is broadcast before the next run.
//
// Among ranks, each has the one copy. Weights and state take the chief's value on first use, and again after
// any rank has written to them.
//
// Plain host tensors, such as a data set, are not copied. Replicas may only read those.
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

  // For the thread of a replica, which is named by its local rank.

  /// Its copy of `source`, or null if that needs none.
  const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source, int replica);
  /// At the start of a run. It is a collective if anything is out of date.
  void catch_up(int replica);
  /// At its end, among ranks: whether all have made the same writes.
  void compare_writes();
  /// For a variable that is the replica's alone, so that a failure clears its gradient like the others.
  void note_own_variable(const Tensor& x, int replica);

  /// As ReplicaState::stop_sharing().
  void stop_sharing(Storage& block);

  // For the thread that starts a run, while the replicas rest.

  void before_run();
  void after_run(bool succeeded);
  /// After collectives were aborted, perhaps between an update and the gathering of its parts: gives each
  /// home the parts of the other replicas. The GPU of `stalled` is left alone.
  void collect_parts(int stalled);
  /// Frees the copies of a replica that will not run again.
  void release(int replica);

 private:
  using Blocks = std::vector<std::shared_ptr<Storage>>;

  std::shared_ptr<Mirror> find_or_make(const std::shared_ptr<TensorImpl>& source);
  std::shared_ptr<Mirror> make(const std::shared_ptr<TensorImpl>& source);
  /// Tensors that share memory have copies that do.
  Blocks blocks_for(const std::shared_ptr<Storage>& source);
  std::vector<std::shared_ptr<Mirror>> living();
  /// Makes all ranks find the same ones to be behind.
  void agree_on_changes();
  /// For a dry run, which makes none.
  const std::shared_ptr<TensorImpl>* imagined_copy_of(const std::shared_ptr<TensorImpl>& source, int replica);

  std::vector<Device> devices_;
  std::uint64_t first_id_;
  Ranks& ranks_;
  std::int64_t made_ = 0;
  bool ranks_wrote_alike_ = true;
  std::atomic<bool> has_caught_up_ = false;
  std::vector<std::weak_ptr<Mirror>> all_;  // Their sources own them.
  std::vector<std::shared_ptr<Mirror>> behind_;
  /// For each replica, so that it needs no lock.
  std::vector<std::unordered_map<const TensorImpl*, std::weak_ptr<Mirror>>> seen_;
  std::vector<std::unordered_map<const TensorImpl*, std::weak_ptr<TensorImpl>>> own_variables_;
};

/// Replicas that each have a copy of the weights, and that sum their gradients in buckets.
class MirroredGroup final : public ReplicaGroup {
 public:
  MirroredGroup(const std::vector<Device>& devices, std::size_t bucket_bytes, Ranks& ranks = Ranks::alone())
      : ReplicaGroup(devices, ranks), mirrors(devices, first_id, ranks), bucket_bytes_(bucket_bytes) {}
  ~MirroredGroup() override { communicator = nullptr; }  // It may still be using the copies.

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
