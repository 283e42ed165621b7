#pragma once

#include <tare/core/device.h>

#include <functional>

namespace tare {

/// Registers a callback that shutdown() calls before it closes a GPU. An object that holds the GPU's streams,
/// kernels or graphs uses the callback to release them.
class BeforeShutdown {
 public:
  /// `let_go` must not block. It returns false if it cannot release the resources because the device is in
  /// use.
  explicit BeforeShutdown(std::function<bool(Device)> let_go);
  ~BeforeShutdown();
  BeforeShutdown(const BeforeShutdown&) = delete;
  BeforeShutdown& operator=(const BeforeShutdown&) = delete;

  /// Calls the registered callbacks, and returns whether all of them succeeded.
  static bool let_go(Device gpu);

 private:
  std::function<bool(Device)> let_go_;
};

}  // namespace tare
