// All that ties a program to the world outside it: what must hold for a replay to do what the function would,
// and what a call leaves behind besides values.
#pragma once

#include <tare/core/precision.h>

#include "program/economy.h"
#include "program/program.h"
#include "random/keys.h"
#include "replica/shard.h"
#include "tensor/impl.h"

namespace tare {

/// The state of the thread and the process that a function's ops depend on.
struct Context {
  static Context current(int variant);
  friend bool operator==(const Context&, const Context&) = default;

  int variant;
  bool grad, training;
  PrecisionPolicy precision;
  Device device;
  int threads;
  Shard shard;
  Economy economy;
};

/// Makes every recording stale. For a change in a model that no tensor shows, such as a new layer.
void invalidate_recordings();
std::uint64_t recording_epoch();
/// An object that is younger than the last of these is in no recording.
std::atomic<std::uint64_t>& recordings_started();

/// A tensor that enters or leaves a call. Without a buffer it is undefined.
struct Port : View {
  std::string_view squashed_by = {};
  bool is_from_shard = false;
  SampleAxis samples = {};
  std::vector<Port> companions = {};  ///< One for each of TensorImpl::companions.
};

/// What a program needs to know of an argument: its spec, with the least offset that keeps its alignment. So
/// slices of one large tensor share a recording.
TensorSpec argument_spec(const TensorSpec& spec);

struct Interface {
  struct Argument {
    Port port = {};
    /// A tensor that takes part in autograd is no placeholder's to stand for. It is an external, and must be
    /// the same at each call.
    std::optional<std::weak_ptr<TensorImpl>> itself = {};
  };

  /// An external tensor whose part in autograd the function looked at or changed.
  struct Watched {
    std::weak_ptr<TensorImpl> tensor = {};
    bool was_variable = false, is_variable = false;
    std::optional<Port> grad_before = {};  ///< If it was read. It is one more argument.
    std::optional<Port> grad_after = {};   ///< If it was replaced. It is one more result.
  };

  /// Draws from the process's stream. Kernels add `shift` to the positions that were recorded.
  struct Draws {
    RandomKey first = {};
    std::uint64_t count = 0;
    Tensor shift = {};
  };

  /// Whether a replay with these arguments would do what the function does.
  bool accepts(const Program& program, const Context& now, std::span<const Tensor> given) const;
  /// Whether it never will again.
  bool is_stale() const;

  Context context = {};
  std::uint64_t epoch = recording_epoch();
  std::vector<Argument> arguments = {};
  std::vector<Port> results = {};
  std::vector<Watched> watched = {};
  std::optional<Draws> draws = {};
  std::vector<Exchange> exchanges = {};  ///< What the program took from other replicas as constants.
  /// Outside tensors and layers that the function used. When one is gone, its variable has been given
  /// another.
  std::vector<std::weak_ptr<const void>> dependencies = {};
  /// Why the recording is good for one call only, if it is.
  std::string_view single_use = {};
};

bool must_be_itself(const Tensor& argument);

}  // namespace tare
