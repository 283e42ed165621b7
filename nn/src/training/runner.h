// What a Strategy handle points to.
#pragma once

#include <tare/nn/strategy.h>

namespace tare::nn {

class Strategy::Runner {
 public:
  /// Without waiting for the devices, the host can queue the next step meanwhile. What their kernels report
  /// is then thrown by a later run.
  enum class Wait : bool { for_hosts, for_devices };

  static Runner& of(const Strategy& strategy) { return *strategy.runner_; }

  virtual ~Runner() = default;
  virtual std::vector<Device> devices() const = 0;
  /// A replica that stalls keeps its copy of `work`.
  virtual void run(std::function<void()> work, Wait wait) = 0;
};

/// The calling thread itself, with this device or else the default one.
std::shared_ptr<Strategy::Runner> one_replica(std::optional<Device> device = {});

}  // namespace tare::nn
