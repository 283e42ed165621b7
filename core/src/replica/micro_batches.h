// Note [Micro-batches]
//
// Micro-batches are shards that take turns on one device. So they cannot exchange anything, and what they
// must know of the whole batch, such as the divisor of a mean, has to be known before the first.
//
// A survey finds that out: the forward pass of the whole batch, recorded ahead of them. Nothing uses its
// results, so all but the counting is dropped as dead code. It also shows whether splitting is exact. Nobody
// asked for the split, so whatever is in doubt is refused: an op across samples or on their positions, a
// number that changes with their count, a write that would be repeated.
#pragma once

#include <tare/core/op.h>

#include <any>

#include "replica/shard.h"
#include "runtime/scoped.h"

namespace tare {

class MicroBatches {
 public:
  /// Divides `own`, which is the replica's shard or else the whole batch.
  MicroBatches(std::int64_t count, const Shard& own, bool may_split_statistics)
      : count_(count), own_(own), may_split_statistics_(may_split_statistics) {}

  static inline thread_local constinit MicroBatches* active = nullptr;
  static bool is_surveying() { return active != nullptr && active->index_ < 0; }
  /// A survey records only those that the micro-batches rely on, as a collective is never dead code.
  static bool needs_collectives() { return !is_surveying() || active->is_answering_; }
  /// Throws if there are any. `why` completes "splitting the batch would change the result: ...".
  static void refuse(std::string_view why);
  /// The same for what keeps statistics of the batch, unless the user has agreed.
  static void refuse_statistics(std::string_view what);

  /// Ends the survey or the last micro-batch. False if there is no other.
  bool next();
  std::int64_t count() const { return count_; }
  bool is_last() const { return index_ == count_ - 1; }
  /// The samples at hand, among those of the whole batch.
  Shard shard() const;
  std::int64_t first_of_own() const { return shard().first - own_.first; }

  /// An op of the forward pass, outside the library's own counting.
  void note(const Op& op, const Tensors& inputs, const Tensors& outputs);
  /// A number that such an op depends on, and that must be the survey's.
  void note(std::string_view op, double number);

  /// What `ask` gave at this point of the survey.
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
  std::vector<std::pair<std::string, double>>
      trace_;  // The forward pass's ops, with the numbers that they depend on.
  std::size_t asked_ = 0, traced_ = 0;
};

/// `ask()`, but in a micro-batch what it gave for the batch.
template <class Ask>
auto of_whole_batch(const Ask& ask) {
  return MicroBatches::active != nullptr ? MicroBatches::active->answer<decltype(ask())>(ask) : ask();
}

}  // namespace tare
