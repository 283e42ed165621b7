// The barrier at which the threads of replicas wait for one another.
//
// Replicas meet before each collective, and continue only if all have come for the same collective. So a
// device never starts a collective that a peer will not join. A replica that fails stops the rendezvous, and
// the others leave with nothing to undo. A compiled step allocates all its memory before its first kernel, so
// passing its first rendezvous also shows that every replica has enough memory.
#pragma once

#include <tare/core/device.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "device/backend.h"

namespace tare {

/// A replica that others are waiting for.
struct Delay {
  int replica;
  std::chrono::steady_clock::time_point since;
  std::string awaited_at;
};

/// Spins briefly before a replica sleeps to wait for its peers. They are seldom far behind, and a sleeping
/// core is slow to wake.
template <class Condition>
void wait_awake(const Condition& is_over) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(3);
  while (!is_over() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

/// Returns a name such as "replica 1 (cuda:1)".
TARE_BACK_END_API std::string replica_name(int index, Device device);

class Rendezvous {
 public:
  explicit Rendezvous(const std::vector<Device>& devices);

  /// Waits for all replicas, and returns their values. If their purposes differ, the last replica to arrive
  /// throws a ReplicaError.
  ///
  /// There is one exception. A replica that `is_tracing` has not yet run its collectives, and the others may
  /// be waiting at one of those. That replica then gets an empty result, and must run its traced ops and call
  /// meet() again.
  TARE_BACK_END_API std::vector<std::int64_t> meet(int replica, std::string_view purpose,
                                                   std::int64_t value = 0, bool is_tracing = false);

  /// Makes current and future calls of meet() throw Stopped.
  void stop();
  bool is_stopped() const { return is_stopped_; }
  /// Undoes stop(). Call it only while no replica is running.
  void reopen();

  std::optional<Delay> delay() const;

 private:
  struct Participant {
    std::string name;
    std::optional<std::string_view> purpose = {};  ///< Set while the replica is waiting.
    std::int64_t value = 0;
    bool is_tracing = false;
  };

  std::vector<std::int64_t> attend(int replica, std::string_view purpose, std::int64_t value,
                                   bool is_tracing);
  std::vector<std::int64_t> outcome_of_round();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Participant> participants_;
  std::size_t present_ = 0;
  std::chrono::steady_clock::time_point first_arrival_;
  std::vector<std::int64_t> outcome_;
  // Written under the mutex, and also read without it.
  std::atomic<std::uint64_t> round_ = 0;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace tare
