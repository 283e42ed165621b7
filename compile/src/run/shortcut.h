// Stands in for the part of a trace after a mark, so that a compiled program can run without it. The mark is
// the start for a step that has no code of the user's, or whose author has asked for that. Otherwise it is
// where a Trainer's backward pass begins. That part's only effects must be its results and its writes in
// place.
#pragma once

#include "trace/key.h"
#include "trace/trace.h"

namespace tare {

class Shortcut {
 public:
  /// Of a trace that has not run yet. Absent if its function has other effects. `variant` stands for all else
  /// that decides what the function does.
  static std::optional<Shortcut> of(const Trace& trace, const Trace::Mark& mark, std::uint64_t variant);

  /// Where the buffers are for a trace that has come to `mark`. Absent if it is another so far, or if a
  /// tensor that the rest used is gone.
  std::optional<std::vector<Binding>> bind(const Trace& trace, const Trace::Mark& mark,
                                           std::uint64_t variant) const;
  /// Adds the trace's own tensors, takes the random numbers of the rest, and counts its writes.
  void begin(Trace& trace, std::vector<Binding>& bindings) const;
  Tensors results(const std::vector<Binding>& bindings) const;

 private:
  struct Bound {
    int buffer, writes;
    std::weak_ptr<Storage> external = {};
    std::shared_ptr<Storage> constant = {};  ///< An external that the function made itself.
    std::optional<Buffer> result = {};
  };

  /// Without a buffer it is undefined.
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
  /// Those whose gradient the function looked at, with whether they required one.
  std::vector<std::pair<std::weak_ptr<TensorImpl>, bool>> variables_;
  std::optional<Trace::Draws> draws_;
  std::vector<Exchange> exchanges_;
};

}  // namespace tare
