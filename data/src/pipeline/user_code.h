// Helpers for calling a user's function from a stage.
#pragma once

#include "base/thread_state.h"
#include "pipeline/stage.h"
#include "random/keys.h"
#include "tensor/tracer.h"

namespace tare::data {

/// Rethrows the current exception with `origin` at the start of its message. An exception that is not an
/// Error is nested in an Error.
[[noreturn]] void rethrow_at(const Origin& origin);

/// Calls `function()` with fixed thread settings, so that its results are identical on any thread.
template <class Function>
auto call_for(const Origin& origin, const Function& function) {
  const Scoped<std::optional<Device>> on_cpu(this_thread.device, Device::cpu());
  const Scoped one_thread(this_thread.threads, 1);
  const Scoped<ReplicaState*> outside_replicas(this_thread.replica, nullptr);
  const Scoped<BatchSplit*> whole(this_thread.split, nullptr);
  const Scoped not_training(this_thread.training, false);
  try {
    return function();
  } catch (const std::exception&) {
    rethrow_at(origin);
  }
}

/// Seeds the randomness of one element: both numbers(), and any random op that runs while this object exists.
class Draws {
 public:
  Draws(Randomness& stage, std::uint64_t epoch, std::int64_t element);
  ~Draws();
  Draws(const Draws&) = delete;
  Draws& operator=(const Draws&) = delete;

  Random& numbers() { return random_; }

 private:
  Random random_;
  Randomness& stage_;
  RandomScope scope_;
};

}  // namespace tare::data
