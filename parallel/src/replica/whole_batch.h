// Note [The whole batch]
//
// A model's code may use its batch size, as in `sum(x) / x.shape()[0]` or `zeros({x.shape()[0], 8})`, and an
// op cannot tell such a number from any other. So before a Trainer splits a step, it traces the forward pass
// on the whole batch without running it, and then compares each part with that reference. A number that
// differs causes an error. If a new tensor's shape differs, the axis that differs is labelled as the samples.
//
// The reference pass has no values, so it ends where the step first reads a value. Beyond that point, the
// replicas can only compare their numbers with one another.
#pragma once

#include "replica/split.h"

namespace tare {

class WholeBatch {
 public:
  /// Thrown when a part runs different ops from the whole batch. A model that fills a cache on its first call
  /// causes this too.
  struct Departure : SplitError {
    Departure()
        : SplitError(
              "the step does other things for fewer samples, or from call to call; keep a counter in a "
              "member of the model, or change it in a callback") {}
  };

  /// Starts recording the reference pass, which runs on the samples of `shard`.
  explicit WholeBatch(const Shard& shard) : shard_(shard) {}

  const Shard& shard() const { return shard_; }
  /// Returns whether the reference pass is still being recorded.
  bool is_noting() const { return !part_samples_; }
  /// Returns whether the running part has passed the point at which the reference pass was cut short.
  bool is_left_behind() const { return is_cut_short && !is_noting() && next_ == notes_.size(); }
  /// Returns the first sample of `part`, relative to the first sample of the reference pass.
  std::int64_t offset_of(const Shard& part) const { return is_left_behind() ? 0 : part.first - shard_.first; }

  /// Starts comparing a pass over a part with this many samples.
  void start_part(std::int64_t samples);
  void finish_part() const;

  /// Records or checks a number that `op` depends on. If `number` is empty, only the op's name is checked.
  void compare(std::string_view op, std::optional<double> number);
  /// Like compare(), for a number that enters the result as a value. Such numbers are also compared between
  /// replicas after the reference pass has ended.
  void compare_value(std::string_view op, double number);
  /// Like compare(), for a number that is proportional to the number of samples.
  void compare_per_sample(std::string_view op, std::int64_t number);
  /// Returns `choice`, except that a part with one sample gets the reference pass's choice, because the
  /// labels of a single sample can be ambiguous.
  bool follow(std::string_view op, bool choice);
  /// Returns where a new tensor of this shape holds the samples, or an empty place if it holds none.
  AxisPlace find_samples(const Shape& shape);

  bool is_cut_short = false;     ///< The reference pass ended early, because the step reads a value.
  bool is_for_replicas = false;  ///< The step asks which replica it is on, so it handles the split itself.
  bool may_keep_tensors = true;  ///< A module may store what it has computed from the samples.

 private:
  struct Note {
    std::string_view op;
    double number = 0;
    Shape shape = {};
  };

  /// Returns the note that the reference pass recorded at this point, or null if there is nothing to compare.
  const Note* counterpart(const Note& own);

  Shard shard_;
  std::vector<Note> notes_;
  std::optional<std::int64_t> part_samples_;
  std::size_t next_ = 0;
  std::uint64_t later_values_ = 0;  // A hash of the values used after the reference pass ended.
};

}  // namespace tare
