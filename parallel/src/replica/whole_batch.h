// Note [The whole batch]
//
// A model's code may use the size of its batch, as in `sum(x) / x.shape()[0]` or `zeros({x.shape()[0], 8})`,
// and no op can tell such a number from any other. So before a Trainer splits a step, it traces the forward
// pass on the whole batch, without running it, and then compares each part with that. A number that differs
// is refused. A new tensor whose shape differs has its samples on the axis that does.
//
// That pass has no values, so it ends where the step first reads one. From there on the replicas can only
// compare their numbers with one another.
#pragma once

#include "replica/split.h"

namespace tare {

class WholeBatch {
 public:
  /// A part did other things than the whole batch. So does a model that fills a cache on its first call.
  struct Departure : SplitError {
    Departure()
        : SplitError(
              "the step does other things for fewer samples, or from call to call; keep a counter in a "
              "member of the model, or change it in a callback") {}
  };

  /// It notes the pass that follows, which is on these samples.
  explicit WholeBatch(const Shard& shard) : shard_(shard) {}

  const Shard& shard() const { return shard_; }
  bool is_noting() const { return !part_samples_; }
  /// Whether the running part has gone beyond where the whole batch ended.
  bool is_left_behind() const { return is_cut_short && !is_noting() && next_ == notes_.size(); }
  /// The first sample of the running part, counted from that of the pass that was noted.
  std::int64_t offset_of(const Shard& part) const { return is_left_behind() ? 0 : part.first - shard_.first; }

  /// The pass that follows is on a part of this many samples.
  void start_part(std::int64_t samples);
  void finish_part() const;

  /// A number that `op` depends on. If absent, the part may rightly have any.
  void compare(std::string_view op, std::optional<double> number);
  /// The same for one that goes into the result as a value.
  void compare_value(std::string_view op, double number);
  /// The same for one that grows in proportion to the samples.
  void compare_per_sample(std::string_view op, std::int64_t number);
  /// For a choice that the labels of a single sample may not settle: the one that the whole batch made.
  bool follow(std::string_view op, bool choice);
  /// Where a new tensor of this shape has its samples, if it has any.
  AxisPlace find_samples(const Shape& shape);

  bool is_cut_short = false;  ///< The step reads a value.
  bool is_for_replicas =
      false;  ///< The step asks which replica it is on, and so deals with the split itself.
  bool may_keep_tensors = true;  ///< A module may store what it has computed from the samples.

 private:
  struct Note {
    std::string_view op;
    double number = 0;
    Shape shape = {};
  };

  /// The one that the whole batch made at this point. Null if there is nothing to compare.
  const Note* counterpart(const Note& own);

  Shard shard_;
  std::vector<Note> notes_;
  std::optional<std::int64_t> part_samples_;
  std::size_t next_ = 0;
  std::uint64_t later_values_ = 0;  // A hash.
};

}  // namespace tare
