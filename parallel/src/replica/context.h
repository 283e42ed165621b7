// Note [Replicas]
//
// A replica is a thread that runs the same code as its peers, on its own device and its own share of a batch.
// Four things make that code compute what it would on one device:
//   - Weights and state that were made outside have a copy on each replica, behind the one handle.
//   - Tensors know which axis holds the samples, so sums and random numbers cover the batch (samples.h).
//   - backward() sums the gradients of the copies.
//   - No collective starts before all replicas have asked for it, so a failure leaves none waiting.
//
// Replicas may be processes instead; see Note [Ranks]. Outside a strategy, and with one replica, there is no
// context and none of this runs.
#pragma once

#include <deque>

#include "base/scoped.h"
#include "communication/communicator.h"
#include "communication/rendezvous.h"
#include "device/backend.h"
#include "random/keys.h"
#include "replica/ranks.h"
#include "replica/split.h"
#include "tensor/axes.h"
#include "tensor/dry_run.h"

namespace tare {

class FactorLog;

/// What the replicas of one strategy share within a process, where each has a local rank. If there are
/// several ranks, each has one.
class ReplicaGroup {
 public:
  ReplicaGroup(const std::vector<Device>& devices, Ranks& ranks);
  virtual ~ReplicaGroup() = default;

  // For the thread of a replica.

  /// As ReplicaState::copy_of().
  virtual const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source,
                                                     int local_rank) = 0;
  /// For a variable that is the replica's alone, so that a failure clears its gradient like the others.
  virtual void note_own_variable(const Tensor& x, int local_rank) = 0;
  /// As ReplicaState::stop_sharing().
  virtual void stop_sharing(Storage& block) = 0;
  /// It sums the gradients of one backward pass.
  virtual std::unique_ptr<GradientHook> new_gradient_hook() = 0;

  int replicas() const { return static_cast<int>(devices.size()) * ranks.count(); }
  int index_of(int local_rank) const { return ranks.index() + local_rank; }
  std::vector<std::int64_t> meet(int local_rank, std::string_view purpose, std::int64_t value = 0,
                                 bool is_tracing = false) {
    return ranks.are_several() ? ranks.meet(purpose, value, is_tracing)
                               : rendezvous.meet(local_rank, purpose, value, is_tracing);
  }

  std::vector<Device> devices;  ///< For each local rank.
  Ranks& ranks;
  std::uint64_t first_id;
  Rendezvous rendezvous;

  std::unique_ptr<Communicator> communicator;
  /// After a stall. A thread that comes back from one may run nothing more.
  std::atomic<bool> is_retired = false;
};

/// A number that each replica told the others.
struct Exchange {
  std::string_view purpose;  ///< A literal.
  std::vector<std::int64_t> values;
};

/// Only the replica's own thread changes it.
class ReplicaContext final : public ReplicaState {
 public:
  ReplicaContext(std::shared_ptr<ReplicaGroup> group, int local_rank);

  int count() const { return group->replicas(); }
  Device device() const { return DryRun::card().value_or(group->devices[local_rank]); }
  const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source) override {
    return group->copy_of(source, local_rank);
  }
  void stop_sharing(Storage& block) override { group->stop_sharing(block); }

  /// Every replica's `value`, such as the extent of a shard. This goes between the hosts at once, even in a
  /// trace.
  std::vector<std::int64_t> exchange(std::string_view purpose, std::int64_t value);
  /// Takes part in the exchanges of a trace again, for a step that is not traced. False at the first that
  /// ends differently; tracing the step then gets the answers so far without asking.
  bool repeat(const std::vector<Exchange>& earlier);

  std::shared_ptr<ReplicaGroup> group;
  int local_rank, index;
  Shard shard = {};

  /// The next backward pass leaves only this replica's part of each large gradient. See Note [Sharded
  /// updates].
  bool wants_gradient_parts = false;
  FactorLog* factor_log = nullptr;
  std::int64_t barriers = 0;
  std::deque<Exchange> answered = {};
  std::vector<Exchange>* log = nullptr;  ///< If set, it is given each exchange.
};

/// This thread's, or null.
inline ReplicaContext* this_replica() { return static_cast<ReplicaContext*>(this_thread.replica); }

/// Makes the calling thread a replica.
class OnReplica {
 public:
  explicit OnReplica(ReplicaContext& replica);

 private:
  Split split_;
  std::string name_;
  Scoped<ReplicaState*> is_replica_;
  Scoped<BatchSplit*> is_split_{this_thread.split, &split_};
  Scoped<const std::string*> is_named_{this_thread.name, &name_};
  Scoped<std::optional<Device>> has_device_;
};

inline int this_local_rank() { return this_replica() != nullptr ? this_replica()->local_rank : 0; }
inline int replica_count() { return this_replica() != nullptr ? this_replica()->count() : 1; }

inline void stop_if_retired() {
  if (this_replica() != nullptr && this_replica()->group->is_retired) throw Stopped();
}

/// The sum of an exchange, or `value` if there are no other replicas.
std::int64_t total_over_replicas(std::string_view purpose, std::int64_t value);

/// Makes the copies of `x` now, if it needs any, rather than in the middle of a commit.
void mirror_now(const Tensor& x);

/// For making what all replicas will share. The thread sees tensors as the code outside does, and new ones go
/// to the first replica's device.
class OutsideReplicas {
 public:
  OutsideReplicas();

 private:
  Scoped<std::optional<Device>> device_;
  Scoped<ReplicaState*> replica_{this_thread.replica, nullptr};
  Scoped<BatchSplit*> split_{this_thread.split, nullptr};
};

}  // namespace tare
