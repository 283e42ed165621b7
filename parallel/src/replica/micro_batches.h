// Note [Micro-batches]
//
// Micro-batches are the shards of gradient accumulation. They run one after another on one device, so they
// cannot exchange anything. Whatever they need to know about the whole batch, such as the divisor of a mean,
// must be known before the first micro-batch runs.
//
// The "counting pass" computes those values. It is a forward pass over all the samples, traced before the
// micro-batches. Its other results are unused, so the compiler drops everything but the counting as dead
// code.
#pragma once

#include <tare/core/op.h>

#include <any>

#include "base/scoped.h"
#include "replica/split.h"
#include "tensor/axes.h"

namespace tare {

class MicroBatches {
 public:
  /// Divides `own`, which is the replica's shard or else the whole batch.
  MicroBatches(std::int64_t count, const Shard& own, bool may_split_statistics)
      : count_(count), own_(own), may_split_statistics_(may_split_statistics) {}

  static MicroBatches* active() {
    return Split::active() != nullptr ? Split::active()->micro_batches : nullptr;
  }
  /// Returns whether a collective that is issued now must run even if its result is unused. In the counting
  /// pass, that holds only for the collectives inside answer().
  static bool needs_collectives() {
    return active() == nullptr || !active()->is_counting() || active()->is_answering_;
  }
  /// Throws a SplitError if micro-batches are active. `why` completes "splitting the batch would change the
  /// result: ...".
  static void refuse(std::string_view why);
  /// Like refuse(), for a layer that keeps batch statistics. It does not throw if the user has set
  /// `split_batch_norm`.
  static void refuse_statistics(std::string_view what);

  /// Moves from the counting pass or the current micro-batch to the next micro-batch. Returns false if none
  /// is left.
  bool next();
  std::int64_t count() const { return count_; }
  bool is_counting() const { return index_ < 0; }
  bool is_last() const { return index_ == count_ - 1; }
  /// Returns the current micro-batch's position within the whole batch.
  Shard shard() const;
  std::int64_t first_of_own() const { return shard().first - own_.first; }

  /// In the counting pass, calls `ask` and stores the result. In a micro-batch, returns the result that was
  /// stored at the same point.
  template <class T, class Ask>
  T answer(const Ask& ask) {
    if (index_ < 0) {
      const Scoped answering(is_answering_, true);
      answers_.emplace_back(T(ask()));
    }
    const T* known = asked_ < answers_.size() ? std::any_cast<T>(&answers_[asked_++]) : nullptr;
    if (known == nullptr) refuse_departure();
    return *known;
  }

 private:
  [[noreturn]] static void refuse_departure();

  std::int64_t count_;
  Shard own_;
  bool may_split_statistics_;
  std::int64_t index_ = -1;
  bool is_answering_ = false;
  std::vector<std::any> answers_;
  std::size_t asked_ = 0;
};

/// Returns `ask()`. In a micro-batch, returns instead what `ask` returned in the counting pass.
template <class Ask>
auto of_whole_batch(const Ask& ask) {
  return MicroBatches::active() != nullptr ? MicroBatches::active()->answer<decltype(ask())>(ask) : ask();
}

}  // namespace tare
