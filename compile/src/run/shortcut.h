// A Shortcut replaces the part of a trace after a mark, so that a compiled program can run without tracing
// that part. The mark is at the start of the step if the step has no user code or `trace_once` is set.
// Otherwise the mark is where a Trainer's backward pass begins. The skipped part must have no effects besides
// its results and its in-place writes.
#pragma once

#include "trace/key.h"
#include "trace/trace.h"

namespace tare {

class Shortcut {
 public:
  /// Makes a shortcut from a trace that has not run yet. Returns nothing if the traced function has other
  /// effects. `variant` identifies everything besides the trace that affects what the function does.
  static std::optional<Shortcut> of(const Trace& trace, const Trace::Mark& mark, std::uint64_t variant);

  /// Returns the bindings for a trace that has reached `mark`. Returns nothing if that trace differs from the
  /// original so far, or if a tensor that the skipped part used no longer exists.
  std::optional<std::vector<Binding>> bind(const Trace& trace, const Trace::Mark& mark,
                                           std::uint64_t variant) const;
  /// Completes `bindings` with the trace's own tensors, and applies the side effects of the skipped part: it
  /// advances the random stream and the versions of the tensors that are written.
  void begin(Trace& trace, std::vector<Binding>& bindings) const;
  Tensors results(const std::vector<Binding>& bindings) const;

 private:
  struct Bound {
    int buffer, writes;
    std::weak_ptr<Storage> external = {};
    std::shared_ptr<Storage> constant = {};  ///< Keeps alive an external that the function created.
    std::optional<Buffer> result = {};
  };

  /// Describes a returned tensor. A buffer of -1 stands for an undefined tensor.
  struct Result : View {
    std::string_view squashed_by = {};
    bool is_from_shard = false;
    AxisLabels labels = {};
    std::vector<Result> lengths = {};  ///< For each padded axis.
  };

  static std::optional<Result> describe(const Trace& trace, const Tensor& x, std::vector<bool>& is_described);
  static Tensor rebuild(const Result& result, const std::vector<Binding>& bindings);

  Trace::Mark mark_;
  Key key_;
  std::vector<Trace::Number> numbers_;
  std::uint64_t variant_ = 0;
  std::size_t buffers_ = 0;
  std::vector<Bound> bound_;
  std::vector<Result> results_;
  /// The tensors whose gradient the function accessed, and whether each required a gradient.
  std::vector<std::pair<std::weak_ptr<TensorImpl>, bool>> variables_;
  std::optional<Trace::Draws> draws_;
  std::vector<Exchange> exchanges_;
};

}  // namespace tare
