#pragma once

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

}  // namespace tare::nn
