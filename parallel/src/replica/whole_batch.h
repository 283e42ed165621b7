// Note [The whole batch]
//
// A model's code may use the size of its batch, as in `sum(x) / x.shape()[0]` or `zeros({x.shape()[0], 8})`,
// and no op can tell such a number from any other. So before a Trainer splits a step, it traces the forward
// pass on the whole batch, without running it, and then compares each part with that. A number that differs
// is refused. A new tensor whose shape differs has its samples on the axis that does.
#pragma once

#include "replica/split.h"

namespace tare {

class WholeBatch {
 public:
  /// A part did other things than the whole batch. So does a model that fills a cache on its first call.
  struct Departure : SplitError {
    Departure() : SplitError("the step does other things for fewer samples") {}
  };

  /// It notes the pass that follows, which is on these samples.
  explicit WholeBatch(const Shard& shard) : shard_(shard) {}

  const Shard& shard() const { return shard_; }
  bool is_noting() const { return !part_samples_; }

  /// The pass that follows is on a part of this many samples.
  void start_part(std::int64_t samples);
  void finish_part() const;

  /// A number that `op` depends on.
  void compare(std::string_view op, double number);
  /// The same for one that grows in proportion to the samples.
  void compare_per_sample(std::string_view op, std::int64_t number);
  /// Where a new tensor of this shape has its samples, if it has any.
  AxisPlace find_samples(const Shape& shape);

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
};

}  // namespace tare
