// The interface behind a Strategy handle, which runs work on every replica.
#pragma once

#include <tare/nn/strategy.h>

#include "replica/ranks.h"

namespace tare::nn {

class Strategy::Runner {
 public:
  /// With `for_hosts`, run() does not wait for the devices, so the host can queue the next step. A later
  /// run() then throws any error that a kernel reported.
  enum class Wait : bool { for_hosts, for_devices };

  static Runner& of(const Strategy& strategy) { return *strategy.runner_; }

  virtual ~Runner() = default;
  virtual std::vector<Device> devices() const = 0;
  virtual Ranks& ranks() const { return Ranks::alone(); }
  /// Runs `work` on every replica. It is taken by value, because a stalled replica may outlive the call.
  virtual void run(std::function<void()> work, Wait wait) = 0;
  /// Runs work in which no replica waits for another, so that one rank can call this alone.
  virtual void peek(std::function<void()> work) { run(std::move(work), Wait::for_hosts); }
};

/// Throws a ValueError on a replica or within a trace, where further replicas cannot be started.
void require_outermost();

inline Ranks& ranks_of(const Strategy& strategy) { return Strategy::Runner::of(strategy).ranks(); }
void require_timeout(std::string_view strategy, std::chrono::duration<double> timeout);

/// Returns a runner whose only replica is the calling thread, on `device` or else on the default device.
std::shared_ptr<Strategy::Runner> one_replica(std::optional<Device> device = {});

}  // namespace tare::nn
