// The per-thread state that affects what an op does. A scope such as NoGrad changes one member and restores
// it. The modules above core plug in through the interfaces that ThreadState points to.
#pragma once

#include <tare/core/memory.h>
#include <tare/core/precision.h>

#include <functional>

#include "base/scoped.h"

namespace tare {

class Account;
class BatchSplit;
class DryRun;
class RandomScope;
class ReplicaState;
class Tracer;
struct GradientScale;
struct Node;

/// What dispatch() does with an op.
enum class Mode : std::uint8_t { eager, shapes_only, trace };

/// A string that lasts as long as the process, so that it is copied and compared as a pointer.
using Label = const std::string*;

struct OwnerTag {
  Label layer = nullptr;
  memory::Kind kind = memory::Kind::tensor;
};

using BackwardObserver = std::function<void(const Tensor& loss)>;

struct ThreadState {
  Mode mode = Mode::eager;  ///< Read it with current_mode().
  Tracer* tracer = nullptr;
  DryRun* dry_run = nullptr;

  bool grad = true;
  bool training = false;
  PrecisionPolicy precision = PrecisionPolicy::full;
  bool ignores_axes = false;     ///< See AxesIgnored.
  bool ignores_padding = false;  ///< See PaddingIgnored.
  bool skips_checks = false;     ///< The ops' results will be unused, so the ops do not report bad indices.
  bool prefers_tiles = false;    ///< Ops choose implementations that can be cut into tiles of samples.

  std::optional<Device> device = {};  ///< Overrides default_device() on this thread.
  int threads = 0;                    ///< Overrides thread_count() on this thread, unless it is 0.
  bool runs_parts_in_turn = false;    ///< This thread is running all parts of a parallel loop serially.
  const std::string* name = nullptr;  ///< The replica's name, which is added to error messages.

  OwnerTag owner = {};
  Account* account = nullptr;  ///< The budget that allocations are charged to.

  ReplicaState* replica = nullptr;
  BatchSplit* split = nullptr;

  RandomScope* random_scope = nullptr;
  /// The number of keys that this thread has drawn from the process's random stream.
  std::uint64_t draws = 0;

  bool in_backward = false;
  bool retains_graph = false;  ///< The running backward function may be called again.
  const GradientScale* gradient_scale = nullptr;
  const BackwardObserver* backward_observer = nullptr;  ///< Called with the root tensor of each backward().
  std::vector<std::shared_ptr<Node>>* dying_nodes = nullptr;  ///< See ~Node().
};

/// Every use of a tensor reads this variable, so it uses the fastest thread-local storage model. The model is
/// set by an attribute because a compiler flag would also affect the standard library's thread-locals, and
/// Python could then not load Tare after PyTorch.
[[gnu::tls_model("initial-exec")]] extern thread_local constinit ThreadState this_thread;

/// Returns this thread's mode. If a trace had to stop early, its tracer is gone, and the rest of the traced
/// function runs eagerly.
inline Mode current_mode() {
  return this_thread.mode == Mode::trace && this_thread.tracer == nullptr ? Mode::eager : this_thread.mode;
}

}  // namespace tare
