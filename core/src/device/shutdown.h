#pragma once

#include <tare/core/device.h>

#include <functional>

namespace tare {

/// For an object that holds a GPU's streams, kernels or graphs, and can do without them.
class BeforeShutdown {
 public:
  /// `let_go` must not wait. It returns false if it cannot, as the device is in use.
  explicit BeforeShutdown(std::function<bool(Device)> let_go);
  ~BeforeShutdown();
  BeforeShutdown(const BeforeShutdown&) = delete;
  BeforeShutdown& operator=(const BeforeShutdown&) = delete;

  /// Calls all that there are.
  static bool let_go(Device gpu);

 private:
  std::function<bool(Device)> let_go_;
};

}  // namespace tare
