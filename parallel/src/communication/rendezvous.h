// Where the threads of replicas wait for one another.
//
// They meet before each collective, and go on only if all have come for the same one. So a device is never
// given a collective that a peer will not join: a replica that fails stops the rendezvous, and the others
// leave it with nothing to undo. A compiled step has all its memory before its first kernel, so its first
// rendezvous is also the agreement that there is enough.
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

/// Before a replica sleeps for its peers. They are seldom far behind, and a core that has slept is slow to
/// start again.
template <class Condition>
void wait_awake(const Condition& is_over) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(3);
  while (!is_over() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

/// "replica 1 (cuda:1)"
TARE_BACK_END_API std::string replica_name(int index, Device device);

class Rendezvous {
 public:
  explicit Rendezvous(const std::vector<Device>& devices);

  /// Waits for all replicas, and returns their values. If purposes differ, the last to come throws.
  ///
  /// But a replica that `is_tracing` has held back its collectives, and the others may be waiting at one of
  /// those. It then gets no values, and must run its ops and come again.
  TARE_BACK_END_API std::vector<std::int64_t> meet(int replica, std::string_view purpose,
                                                   std::int64_t value = 0, bool is_tracing = false);

  /// From now on, meet() throws Stopped.
  void stop();
  bool is_stopped() const { return is_stopped_; }
  /// While no replica is running.
  void reopen();

  std::optional<Delay> delay() const;

 private:
  struct Participant {
    std::string name;
    std::optional<std::string_view> purpose = {};  ///< While it is taken.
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
