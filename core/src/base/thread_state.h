// Everything that decides what an op does on the calling thread. Scopes such as NoGrad change one member and
// put it back. The modules above core take part through the interfaces that the pointers name.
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
  bool skips_checks = false;     ///< The ops' results will not be used, so they report no bad index.
  bool prefers_tiles = false;    ///< Ops take the forms that can be cut into tiles of samples.

  std::optional<Device> device = {};  ///< For default_device(), in place of the process's.
  int threads = 0;                    ///< For thread_count(), unless it is 0.
  bool runs_parts_in_turn = false;    ///< It is doing the work of a parallel loop by itself.
  const std::string* name = nullptr;  ///< Errors carry it.

  OwnerTag owner = {};
  Account* account = nullptr;  ///< The budget that allocations are charged to.

  ReplicaState* replica = nullptr;
  BatchSplit* split = nullptr;

  RandomScope* random_scope = nullptr;
  std::uint64_t draws = 0;  ///< The keys that it has taken from the process's random stream.

  bool in_backward = false;
  bool retains_graph = false;  ///< The running backward function may be called again.
  const GradientScale* gradient_scale = nullptr;
  const BackwardObserver* backward_observer = nullptr;  ///< It is handed the tensor of each backward().
  std::vector<std::shared_ptr<Node>>* dying_nodes = nullptr;
};

/// Every use of a tensor reads it, hence the fastest kind of thread-local. As a compiler flag, that would
/// also apply to the standard library's, and Python could then not load Tare after PyTorch.
[[gnu::tls_model("initial-exec")]] extern thread_local constinit ThreadState this_thread;

/// A trace that had to be run early has no tracer any more, and the rest of its function runs eagerly.
inline Mode current_mode() {
  return this_thread.mode == Mode::trace && this_thread.tracer == nullptr ? Mode::eager : this_thread.mode;
}

}  // namespace tare
