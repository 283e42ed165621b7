#pragma once

#include <tare/data/dataset.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace tare::nn {

/// While any exists, the first SIGINT or SIGTERM is only noted, for all of them to see. The handlers that the
/// process had then return, so the next signal does what it always did.
class SignalWatch {
 public:
  SignalWatch();
  ~SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

  static bool has_come();
  /// Unless one of them does this, the signal is raised again when the last ends.
  static void acknowledge();
};

/// A thread that waits for input cannot answer a signal, so another does it in its place.
class StallWatch {
 public:
  /// `save` is called once, if a signal has come and a read() has taken a while. That read() does not return
  /// before `save` has.
  void start(std::function<void()> save);
  /// The iterator's batch, or null at its end.
  const data::Batch* read(const data::Dataset::Iterator& iterator);

 private:
  using Clock = std::chrono::steady_clock;
  void set_wait(std::optional<Clock::time_point> start);

  std::mutex mutex_;
  std::optional<Clock::time_point> waiting_since_;
  std::condition_variable_any pause_;
  std::jthread watcher_;
};

}  // namespace tare::nn
