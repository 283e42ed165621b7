// Note [Replicas]
//
// A replica is a thread that runs the same code as its peers, on its own device and its own share of a batch.
// Four things make that code compute what it would on one device:
//
//   mirrors.h   Weights and state that were made outside have a copy on each replica, behind the one handle.
//   samples.h   Tensors know whether they come from the share, so sums and random numbers cover the batch.
//   buckets.h   backward() sums the gradients of mirrored variables.
//   meeting.h   No collective starts before all replicas have asked for it, so a failure leaves none waiting.
//
// Replicas may be processes instead; see Note [Ranks]. Outside a strategy, and with one replica, there is no
// context and none of this runs.
#pragma once

#include <deque>

#include "dispatch/rehearsal.h"
#include "random/keys.h"
#include "replica/communicator.h"
#include "replica/meeting.h"
#include "replica/micro_batches.h"
#include "replica/mirrors.h"
#include "replica/ranks.h"
#include "replica/shard.h"
#include "runtime/scoped.h"

namespace tare {

/// What the replicas of one strategy share within a process, where each has a seat. If there are several
/// ranks, each has one.
struct ReplicaGroup {
  ReplicaGroup(const std::vector<Device>& devices, std::size_t bucket_bytes, Ranks& ranks = Ranks::alone());

  int replicas() const { return static_cast<int>(devices.size()) * ranks.count(); }
  int index_of(int seat) const { return ranks.index() + seat; }
  std::vector<std::int64_t> meet(int seat, std::string_view purpose, std::int64_t value = 0) {
    return ranks.are_several() ? ranks.meet(purpose, value) : meeting.meet(seat, purpose, value);
  }

  std::vector<Device> devices;  ///< For each seat.
  Ranks& ranks;
  std::size_t bucket_bytes;
  std::uint64_t first_id;
  Meeting meeting;
  Mirrors mirrors;
  std::unique_ptr<Communicator> communicator;
  /// After a stall. A thread that comes back from one may run nothing more.
  std::atomic<bool> is_retired = false;
};

/// Only the replica's own thread changes it.
struct ReplicaContext {
  ReplicaContext(std::shared_ptr<ReplicaGroup> group, int seat)
      : group(std::move(group)), seat(seat), index(this->group->index_of(seat)) {}

  int count() const { return group->replicas(); }
  Device device() const { return Rehearsal::card().value_or(group->devices[seat]); }
  /// Not 0, and never used again.
  std::uint64_t id() const { return group->first_id + seat; }

  /// Every replica's `value`, such as the extent of a shard. This goes between the hosts at once, even in a
  /// recording, which then holds for as long as the answer does.
  std::vector<std::int64_t> exchange(std::string_view purpose, std::int64_t value);
  /// Takes part in the exchanges of a recording again. False at the first that ends differently; recording
  /// the function anew then gets the answers so far without asking.
  bool repeat(const std::vector<Exchange>& recorded);

  std::shared_ptr<ReplicaGroup> group;
  int seat, index;
  Shard shard = {};
  ProcessStream random = {};  ///< All replicas start a run with the process's, and draw alike.
  std::int64_t barriers = 0;
  std::deque<Exchange> answered = {};
};

/// This thread's, or null. Every use of a tensor asks, hence the fastest kind of thread-local.
[[gnu::tls_model("initial-exec")]] extern thread_local constinit ReplicaContext* this_replica;

inline std::uint64_t this_replica_id() { return this_replica != nullptr ? this_replica->id() : 0; }
inline int this_seat() { return this_replica != nullptr ? this_replica->seat : 0; }
inline int replica_count() { return this_replica != nullptr ? this_replica->count() : 1; }

inline void stop_if_retired() {
  if (this_replica != nullptr && this_replica->group->is_retired) throw Stopped();
}

/// The sum of an exchange, or `value` if there are no other replicas.
std::int64_t total_over_replicas(std::string_view purpose, std::int64_t value);

/// Within a replica on a GPU, any GPU means its own.
inline Device local_device(Device device) {
  return this_replica == nullptr || device.is_cpu() || this_replica->device().is_cpu()
             ? device
             : this_replica->device();
}

/// For making what all replicas will share. The thread sees tensors as the code outside does, and new ones go
/// to the first replica's device.
class OutsideReplicas {
 public:
  OutsideReplicas();

 private:
  Scoped<std::optional<Device>> device_;
  Scoped<ReplicaContext*> replica_;
  Scoped<MicroBatches*> micro_batches_{MicroBatches::active, nullptr};
};

}  // namespace tare
