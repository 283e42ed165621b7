// compile() traces the tensor ops of a function and runs them as one optimised program. Element-wise ops are
// fused, all intermediate tensors share one block of memory, and a GPU replays the program as CUDA graphs.
//
//   auto step = compile([&](const Tensor& x, const Tensor& y) {
//     nn::Training training;
//     Tensor loss = mean(cross_entropy(model(x), y));
//     loss.backward();
//     adam.step(model);
//     return loss;
//   });
//   Tensor loss = step(images, labels);
//
// The function's C++ code still runs at every call, so it behaves as it would without compile(). A trace is
// compiled only the first time it is seen. Trainer compiles its own steps. See docs/guide/speed.md.
#pragma once

#include <tare/core/bytes.h>
#include <tare/core/tensor.h>

#include <array>
#include <functional>

namespace tare {

/// How a compiled function or a Trainer runs its steps.
enum class Execution : std::uint8_t {
  eager,     ///< Calls the function directly, so each op runs at once. This turns compiling off.
  recorded,  ///< Traces the function and runs the compiled program.
  /// For debugging: runs the compiled program, runs the trace again op by op, and throws a ValueError if the
  /// results differ by more than rounding. A step with effects that cannot be repeated, such as a step with
  /// offloaded optimizer state, runs only once and is not checked.
  checked,
};

/// Options for compile(), and for the steps that a Trainer compiles (`TrainerOptions::compile`).
struct CompileOptions {
  /// How the function runs. The default is the value of the environment variable `TARE_EXECUTION`, or
  /// `Execution::recorded` if that is not set.
  std::optional<Execution> execution = {};
  /// The maximum number of compiled programs to keep, which must be at least 1. The least recently used
  /// program is dropped first. Programs are also dropped while they occupy more than 64 MiB of the host's
  /// heap, but that rule always leaves at least four.
  int max_recordings = 32;
  /// Skips tracing when the arguments have shapes that were seen before, which helps very short steps. Your
  /// C++ code then runs only for new shapes, so it must do the same thing at every call. A function that
  /// stores tensors or leaves gradients behind is still traced at every call.
  ///
  /// Without this option, a Trainer already traces only as far as your own code goes: it traces the forward
  /// pass of a custom model, and nothing if the model, the loss and the metrics all come from the library.
  bool trace_once = false;
};

/// Describes one compiled program. The sizes refer to GPU memory if the program uses a GPU, and otherwise to
/// host memory.
struct RecordingInfo {
  std::size_t ops = 0;      ///< The number of ops that were traced.
  std::size_t kernels = 0;  ///< The number of kernels that the program runs, after fusion and other passes.
  /// The peak memory of a call: the arena, the arguments, the results, and every other tensor that the
  /// program uses.
  Bytes predicted_bytes = {};
  /// The size of the arena, which is the block of memory that holds all intermediate tensors and workspaces.
  Bytes arena_bytes = {};
  /// The lower bound on `arena_bytes`: the largest total size of the intermediate tensors and workspaces that
  /// are alive at the same time.
  Bytes least_arena_bytes = {};
  std::string text = {};  ///< A listing with one line for each kernel. The format may change.
  int replica = 0;  ///< The replica that the program belongs to. Each replica compiles its own programs.
};

class ProgramCaches;

namespace detail {

/// The part of Compiled that does not depend on the function's type.
class TARE_API CompiledCalls {
 public:
  explicit CompiledCalls(const CompileOptions& options);

  Tensors call(std::span<const Tensor> arguments, const std::function<Tensors()>& body) const;
  std::vector<RecordingInfo> recordings() const;
  void release() const;

 private:
  std::shared_ptr<ProgramCaches> caches_;
};

}  // namespace detail

/// The callable object that compile() returns. It is a handle: copies share their compiled programs. Calls
/// from several threads run one at a time, except that the replicas of a strategy run concurrently.
template <class Function>
class Compiled {
 public:
  /// Wraps `function`. Nothing is traced or compiled until the first call.
  Compiled(Function function, const CompileOptions& options)
      : function_(std::make_shared<Function>(std::move(function))), calls_(options) {}

  /// Calls a function that takes its tensors as separate arguments, and returns the function's result.
  template <std::convertible_to<Tensor>... Arguments>
  auto operator()(const Arguments&... arguments) const {
    const std::array<Tensor, sizeof...(Arguments)> all{arguments...};
    return call(all, [this](std::span<const Tensor> given) {
      return [&]<std::size_t... i>(std::index_sequence<i...>) {
        return (*function_)(given[i]...);
      }(std::index_sequence_for<Arguments...>());
    });
  }

  /// Calls a function that takes its tensors as one `Tensors` list, and returns the function's result.
  auto operator()(const Tensors& arguments) const {
    return call(arguments, [this](std::span<const Tensor> given) {
      return (*function_)(Tensors(given.begin(), given.end()));
    });
  }

  /// Returns a description of each cached program. The programs are grouped by replica, and within a replica
  /// the most recently used program comes first.
  std::vector<RecordingInfo> recordings() const { return calls_.recordings(); }
  /// Frees the compiled programs and their arena. The next call compiles again.
  void release() const { calls_.release(); }

 private:
  template <class Body>
  auto call(std::span<const Tensor> arguments, Body body) const {
    using Result = decltype(body(arguments));
    if constexpr (std::is_void_v<Result>) {
      calls_.call(arguments, [&] {
        body(arguments);
        return Tensors();
      });
    } else if constexpr (std::convertible_to<Result, Tensor>) {
      return Tensor(calls_.call(arguments, [&] { return Tensors{body(arguments)}; })[0]);
    } else {
      static_assert(std::same_as<Result, Tensors>, "a compiled function returns Tensor, Tensors or nothing");
      return calls_.call(arguments, [&] { return body(arguments); });
    }
  }

  std::shared_ptr<Function> function_;
  detail::CompiledCalls calls_;
};

/// Returns a compiled version of `function`. The function takes tensors, either as separate arguments or as
/// one `Tensors` list, and returns a `Tensor`, `Tensors` or nothing.
///
/// Each call runs the function's C++ code, but its ops only compute their output shapes and are added to a
/// trace. When the function returns, the compiled program for that trace runs. Counters, flags, tensors
/// stored in members and gradients left on variables therefore all behave as they do without compile(). A
/// tensor that the function computes has no values until the call ends, so the function must not pass it to
/// another thread.
///
/// - If a number in an element-wise op changes between calls, such as `beta` in `beta * kl`, the function is
///   compiled a second time, with that number as an input of the program.
/// - Each branch that the function takes, and each combination of shapes, gets its own program.
///   `CompileOptions::max_recordings` limits how many programs are kept.
/// - If eight calls in a row have the same argument shapes but different traces, further new traces run op by
///   op without being compiled. Under a memory limit they are still compiled, since only a compiled program
///   follows a memory plan.
/// - If the function reads a tensor's values (with `item`, `to_vector` or by printing), a file or a data set,
///   the ops traced so far run one by one, and the rest of that call runs eagerly. Such a function has no
///   memory plan.
/// - If the function throws before its ops have run, the weights, the gradients and the random number stream
///   are unchanged. A tensor that the function has stored still gets its values, unless they depend on an
///   in-place write or on another replica. In that case, using the tensor throws.
/// - A compiled function that is called inside another compiled function adds its ops to the outer trace.
template <class Function>
Compiled<Function> compile(Function function, const CompileOptions& options = {}) {
  return {std::move(function), options};
}

}  // namespace tare
