// compile() records what a function does with tensors, once for each set of shapes, and from then on replays
// it: fused, in one block of memory whose size is known, and on a GPU as a CUDA graph.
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
// A replay sees the current values of all tensors, but does not run the function's C++. So whatever changes
// between calls must be an argument, or a tensor that is changed in place. See docs/recording.md.
#pragma once

#include <tare/core/bytes.h>
#include <tare/core/tensor.h>

#include <array>
#include <functional>

namespace tare {

enum class Execution : std::uint8_t {
  eager,     ///< Just call the function.
  recorded,  ///< Record, then replay.
  checked,   ///< Run both ways at every call, and throw a ValueError if they differ. For debugging.
};

struct CompileOptions {
  std::optional<Execution> execution = {};  ///< If absent, TARE_EXECUTION or else recorded.
  int max_recordings = 32;                  ///< Beyond this, the one that was unused longest is dropped.
};

/// Bytes are those on the GPU if the recording uses one, and else on the CPU.
struct RecordingInfo {
  std::size_t ops = 0;      ///< As recorded.
  std::size_t kernels = 0;  ///< After fusion.
  /// All that is live during a replay: the arena, arguments, results, and every other tensor that it uses.
  Bytes predicted_bytes = {};
  Bytes arena_bytes = {};        ///< For all intermediates and workspaces.
  Bytes least_arena_bytes = {};  ///< The most of those that are ever needed at once.
  std::string text = {};         ///< A line for each kernel. The format may change.
  int replica = 0;               ///< Each has recordings of its own.
};

namespace detail {

/// The recordings of one function, or of a few that are numbered by `variant`, and the arena that they share.
class Replayer {
 public:
  using Body = std::function<Tensors(std::span<const Tensor>)>;

  explicit Replayer(const CompileOptions& options);
  Tensors call(std::span<const Tensor> arguments, const Body& body, int variant = 0) const;
  std::vector<RecordingInfo> recordings() const;
  Execution execution() const;
  void release() const;
  void release_arena() const;

 private:
  struct State;
  struct States;
  std::shared_ptr<States> states_;
};

}  // namespace detail

/// A handle: copies share their recordings. Calls from several threads take turns, but replicas do not.
template <class Function>
class Compiled {
 public:
  Compiled(Function function, const CompileOptions& options)
      : function_(std::make_shared<Function>(std::move(function))), replayer_(options) {}

  template <std::convertible_to<Tensor>... Arguments>
  auto operator()(const Arguments&... arguments) const {
    const std::array<Tensor, sizeof...(Arguments)> all{arguments...};
    return call(all, [this](std::span<const Tensor> given) {
      return [&]<std::size_t... i>(std::index_sequence<i...>) {
        return (*function_)(given[i]...);
      }(std::index_sequence_for<Arguments...>());
    });
  }

  /// For a function that takes its tensors as a list.
  auto operator()(const Tensors& arguments) const {
    return call(arguments, [this](std::span<const Tensor> given) {
      return (*function_)(Tensors(given.begin(), given.end()));
    });
  }

  /// Replica by replica, the one that was used last comes first.
  std::vector<RecordingInfo> recordings() const { return replayer_.recordings(); }
  /// Drops the recordings and their arena. The next call records again.
  void release() const { replayer_.release(); }

 private:
  template <class Body>
  auto call(std::span<const Tensor> arguments, Body body) const {
    using Result = decltype(body(arguments));
    if constexpr (std::is_void_v<Result>) {
      replayer_.call(arguments, [body](std::span<const Tensor> given) {
        body(given);
        return Tensors();
      });
    } else if constexpr (std::convertible_to<Result, Tensor>) {
      return Tensor(replayer_.call(
          arguments, [body](std::span<const Tensor> given) { return Tensors{body(given)}; })[0]);
    } else {
      static_assert(std::same_as<Result, Tensors>, "a compiled function returns Tensor, Tensors or nothing");
      return replayer_.call(arguments, body);
    }
  }

  std::shared_ptr<Function> function_;
  detail::Replayer replayer_;
};

/// `function` takes tensors, one by one or as Tensors, and returns a Tensor, Tensors or nothing.
template <class Function>
Compiled<Function> compile(Function function, const CompileOptions& options = {}) {
  return {std::move(function), options};
}

}  // namespace tare
