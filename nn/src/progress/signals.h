// Lets fit() save a checkpoint when SIGINT or SIGTERM arrives.
#pragma once

#include <tare/data/dataset.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace tare::nn {

/// While any SignalWatch exists, the first SIGINT or SIGTERM only sets a flag that all of them see. The
/// previous handlers are then restored, so a second signal has its usual effect.
class SignalWatch {
 public:
  SignalWatch();
  ~SignalWatch();
  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

  static bool has_come();
  /// Marks the signal as handled. Otherwise it is raised again when the last SignalWatch is destroyed.
  static void acknowledge();
};

/// A thread that is blocked on input cannot respond to a signal, so this responds from a second thread.
class StallWatch {
 public:
  /// Starts watching. `save` is called once if a signal has arrived while a read() is stalled. That read()
  /// does not return before `save` does.
  void start(std::function<void()> save);
  /// Returns the iterator's batch, or null at its end.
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
