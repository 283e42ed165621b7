// Note [Replicas]
//
// A replica is a thread that runs the same code as its peers, on its own device and its own share of a batch.
// Four things make that code compute what it would on one device:
//   - Weights and state from outside are mirrored: one handle resolves to a copy on each replica.
//   - Tensors know which axis holds the samples, so sums and random numbers cover the batch (samples.h).
//   - backward() sums the gradients of the copies.
//   - A collective starts only when all replicas have reached it, so a failure leaves no replica waiting.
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

/// The state that a strategy's replicas share within one process, where each replica has a local rank. In a
/// multi-process job, each process has exactly one replica.
class ReplicaGroup {
 public:
  ReplicaGroup(const std::vector<Device>& devices, Ranks& ranks);
  virtual ~ReplicaGroup() = default;

  // These four are called on a replica's thread.

  /// Implements ReplicaState::copy_of().
  virtual const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source,
                                                     int local_rank) = 0;
  /// Registers a variable that only this replica has, so that a failure clears its gradient along with the
  /// mirrored ones.
  virtual void note_own_variable(const Tensor& x, int local_rank) = 0;
  /// Implements ReplicaState::stop_sharing().
  virtual void stop_sharing(Storage& block) = 0;
  /// Returns the hook that all-reduces the gradients of one backward pass.
  virtual std::unique_ptr<GradientHook> new_gradient_hook() = 0;

  int replicas() const { return static_cast<int>(devices.size()) * ranks.count(); }
  int index_of(int local_rank) const { return ranks.index() + local_rank; }
  std::vector<std::int64_t> meet(int local_rank, std::string_view purpose, std::int64_t value = 0,
                                 bool is_tracing = false) {
    return ranks.are_several() ? ranks.meet(purpose, value, is_tracing)
                               : rendezvous.meet(local_rank, purpose, value, is_tracing);
  }

  std::vector<Device> devices;  ///< The device of each local rank.
  Ranks& ranks;
  std::uint64_t first_id;
  Rendezvous rendezvous;

  std::unique_ptr<Communicator> communicator;
  /// Set after a replica has stalled. If that thread resumes, it must not run anything more.
  std::atomic<bool> is_retired = false;
};

/// The result of one ReplicaContext::exchange(): a number from each replica.
struct Exchange {
  std::string_view purpose;  ///< A literal.
  std::vector<std::int64_t> values;
};

/// The state of one replica. Only the replica's own thread changes it.
class ReplicaContext final : public ReplicaState {
 public:
  ReplicaContext(std::shared_ptr<ReplicaGroup> group, int local_rank);

  int count() const { return group->replicas(); }
  Device device() const { return DryRun::card().value_or(group->devices[local_rank]); }
  const std::shared_ptr<TensorImpl>* copy_of(const std::shared_ptr<TensorImpl>& source) override {
    return group->copy_of(source, local_rank);
  }
  void stop_sharing(Storage& block) override { group->stop_sharing(block); }

  /// Returns every replica's `value`, such as the extent of its shard. The exchange happens on the hosts
  /// immediately, even during a trace.
  std::vector<std::int64_t> exchange(std::string_view purpose, std::int64_t value);
  /// Repeats the exchanges of an earlier trace, for a step that skips tracing. Returns false at the first
  /// exchange whose result differs. The step must then be traced, and exchange() replays the results so far
  /// from `answered`.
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
  std::vector<Exchange>* log = nullptr;  ///< If set, each exchange is appended to it.
};

/// Returns the calling thread's replica, or null.
inline ReplicaContext* this_replica() { return static_cast<ReplicaContext*>(this_thread.replica); }

/// Makes the calling thread a replica until the end of the scope.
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

/// Returns the sum of `value` over all replicas, or `value` itself outside a replica.
std::int64_t total_over_replicas(std::string_view purpose, std::int64_t value);

/// Creates the replicas' copies of `x` now, if it needs any, so that this does not happen in the middle of a
/// commit.
void mirror_now(const Tensor& x);

/// A scope for creating state that all replicas will share. Inside it, the thread sees the original tensors
/// instead of its copies, and new tensors go to the first replica's device.
class OutsideReplicas {
 public:
  OutsideReplicas();

 private:
  Scoped<std::optional<Device>> device_;
  Scoped<ReplicaState*> replica_{this_thread.replica, nullptr};
  Scoped<BatchSplit*> split_{this_thread.split, nullptr};
};

}  // namespace tare
