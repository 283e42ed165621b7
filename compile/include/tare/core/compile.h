// compile() traces what a function does with tensors, and runs that as one program: fused, in one block of
// memory whose size is known, and on a GPU as a CUDA graph.
//
//   auto step = compile([&](const Tensor& x, const Tensor& y) {
//     nn::Training training;
//     Tensor loss = mean(cross_entropy(model(x), y));
//     loss.backward();
//     adam.step(model);
//     return loss;
//   });
//   Tensor loss = step(images, labels);
// The function's C++ runs at every call, so it does what it would without compile(). Only a trace that is new
// is compiled. See docs/guide/speed.md.
#pragma once

#include <tare/core/bytes.h>
#include <tare/core/tensor.h>

#include <array>
#include <functional>

namespace tare {

enum class Execution : std::uint8_t {
  eager,     ///< Just call the function.
  recorded,  ///< Trace it, and run the compiled trace.
  checked,   ///< Also run the trace op by op, and throw a ValueError if the two differ. For debugging.
};

struct CompileOptions {
  std::optional<Execution> execution = {};  ///< If absent, TARE_EXECUTION or else recorded.
  int max_recordings = 32;                  ///< Beyond this, the one that was unused longest is dropped.
  /// Saves the time of tracing: your C++ runs only for new shapes of the arguments, so it must do the same at
  /// every call. A function that stores tensors or leaves gradients is traced all the same.
  bool trace_once = false;
};

/// Bytes are those on the GPU if the program uses one, and else on the CPU.
struct RecordingInfo {
  std::size_t ops = 0;      ///< As traced.
  std::size_t kernels = 0;  ///< After fusion.
  /// All that is live during a call: the arena, arguments, results, and every other tensor that it uses.
  Bytes predicted_bytes = {};
  Bytes arena_bytes = {};        ///< For all intermediates and workspaces.
  Bytes least_arena_bytes = {};  ///< The most of those that are ever needed at once.
  std::string text = {};         ///< A line for each kernel. The format may change.
  int replica = 0;               ///< Each has programs of its own.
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

/// A handle: copies share their compiled programs. Calls from several threads take turns, but replicas do
/// not.
template <class Function>
class Compiled {
 public:
  Compiled(Function function, const CompileOptions& options)
      : function_(std::make_shared<Function>(std::move(function))), calls_(options) {}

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
  std::vector<RecordingInfo> recordings() const { return calls_.recordings(); }
  /// Drops the compiled programs and their arena. The next call compiles again.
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

/// `function` takes tensors, one by one or as Tensors, and returns a Tensor, Tensors or nothing.
template <class Function>
Compiled<Function> compile(Function function, const CompileOptions& options = {}) {
  return {std::move(function), options};
}

}  // namespace tare
