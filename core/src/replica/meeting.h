// Where the threads of replicas wait for one another.
//
// They meet before each collective, and go on only if all have come for the same one. So a device is never
// given a collective that a peer will not join: a replica that fails stops the meeting, and the others leave
// it with nothing to undo. A recorded step has all its memory before its first kernel, so its first meeting
// is also the agreement that there is enough.
#pragma once

#include <tare/core/device.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>

namespace tare {

/// Ends the work of a replica because another has failed. It is no Error, so that it passes their handlers.
struct Stopped : std::exception {
  const char* what() const noexcept override { return "another replica has failed"; }
};

/// A replica that others are waiting for.
struct Delay {
  int replica;
  std::chrono::steady_clock::time_point since;
  std::string awaited_at;
};

/// "replica 1 (cuda:1)"
std::string replica_name(int index, Device device);

class Meeting {
 public:
  explicit Meeting(const std::vector<Device>& devices);

  /// Waits for all replicas, and returns their values. If purposes differ, the last to come throws.
  std::vector<std::int64_t> meet(int replica, std::string_view purpose, std::int64_t value = 0);

  /// From now on, meet() throws Stopped.
  void stop();
  bool is_stopped() const { return is_stopped_; }
  /// While no replica is running.
  void reopen();

  std::optional<Delay> delay() const;

 private:
  struct Seat {
    std::string name;
    std::optional<std::string_view> purpose = {};  ///< While it is taken.
    std::int64_t value = 0;
  };

  void require_one_purpose();

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Seat> seats_;
  std::size_t present_ = 0;
  std::chrono::steady_clock::time_point first_arrival_;
  std::vector<std::int64_t> outcome_;
  // Written under the mutex, and also read without it.
  std::atomic<std::uint64_t> round_ = 0;
  std::atomic<bool> is_stopped_ = false;
};

}  // namespace tare
