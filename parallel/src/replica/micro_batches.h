// Note [Micro-batches]
//
// Micro-batches are the shards of gradient accumulation, which take turns on one device. So they cannot
// exchange anything, and what they must know of the whole batch, such as the divisor of a mean, has to be
// known before the first.
//
// A counting pass finds that out: the forward pass of all their samples, traced ahead of them. Nothing uses
// its results, so all but the counting is dropped as dead code.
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
  /// The counting pass needs only those that the micro-batches rely on, and a collective is never dead code.
  static bool needs_collectives() {
    return active() == nullptr || !active()->is_counting() || active()->is_answering_;
  }
  /// Throws if there are any. `why` completes "splitting the batch would change the result: ...".
  static void refuse(std::string_view why);
  /// The same for what keeps statistics of the batch, unless the user has agreed.
  static void refuse_statistics(std::string_view what);

  /// Ends the counting pass or the last micro-batch. False if there is no other.
  bool next();
  std::int64_t count() const { return count_; }
  bool is_counting() const { return index_ < 0; }
  bool is_last() const { return index_ == count_ - 1; }
  /// The samples at hand, among those of the whole batch.
  Shard shard() const;
  std::int64_t first_of_own() const { return shard().first - own_.first; }

  /// What `ask` gave at this point of the counting pass.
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

/// `ask()`, but in a micro-batch what it gave for the batch.
template <class Ask>
auto of_whole_batch(const Ask& ask) {
  return MicroBatches::active() != nullptr ? MicroBatches::active()->answer<decltype(ask())>(ask) : ask();
}

}  // namespace tare
