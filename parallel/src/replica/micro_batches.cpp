#include "replica/micro_batches.h"

#include "base/fail.h"
#include "replica/whole_batch.h"

namespace tare {

void MicroBatches::refuse(std::string_view why) {
  if (active() != nullptr) throw SplitError(why);
}

void MicroBatches::refuse_statistics(std::string_view what) {
  if (active() != nullptr && !active()->may_split_statistics_)
    throw SplitError(
        text("{} would see each micro-batch by itself; set split_batch_norm to allow that", what));
}

void MicroBatches::refuse_departure() { throw WholeBatch::Departure(); }

bool MicroBatches::next() {
  if (std::exchange(asked_, 0) != answers_.size()) refuse_departure();
  return ++index_ < count_;
}

Shard MicroBatches::shard() const {
  if (is_counting()) return own_;
  const Shard part = Shard::of(own_.count, static_cast<int>(index_), static_cast<int>(count_));
  return {own_.first + part.first, part.count, own_.total};
}

}  // namespace tare
