// The Dataset handle and its iterator.
#include <tare/core/autograd.h>

#include <bit>
#include <mutex>

#include "base/fail.h"
#include "base/owner.h"
#include "pipeline/stage.h"
#include "replica/context.h"
#include "tensor/tracer.h"

namespace tare::data {
namespace {

/// Starts `epoch`, or by default the first epoch that no stage has started, and returns its number. The
/// stages count epochs, rather than the data set, because users may rebuild the end of a pipeline for each
/// epoch.
std::uint64_t begin_epoch(const std::vector<Randomness*>& stages, std::optional<std::uint64_t> epoch = {}) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::uint64_t next = 0;
  // A map() without a Random is often shared with the validation data. Validation loops must not advance the
  // training epoch, so such stages count only if there are no others.
  const bool any_declared = std::ranges::any_of(stages, &Randomness::is_declared);
  for (const Randomness* stage : stages) {
    if (stage->is_declared || !any_declared) next = std::max(next, stage->epochs.load());
  }
  for (Randomness* stage : stages) stage->epochs = epoch.value_or(next) + 1;
  return epoch.value_or(next);
}

/// Starts the next epoch. Replicas that loop over the same data set must agree on the epoch, so that they see
/// the same order. Threads identify the data set by its address. Ranks each have a copy, so they use its
/// seed.
std::uint64_t next_epoch(const std::vector<Randomness*>& stages) {
  const auto random = std::ranges::find_if(stages, &Randomness::is_declared);
  if (this_replica() == nullptr || random == stages.end()) return begin_epoch(stages);
  const bool is_rank = this_replica()->group->ranks.are_several();
  const auto sets =
      this_replica()->exchange("a shuffled data set", is_rank ? static_cast<std::int64_t>((*random)->seed)
                                                              : std::bit_cast<std::int64_t>(*random));
  const auto leader = std::ranges::find(sets, sets[this_replica()->index]) - sets.begin();
  const std::uint64_t own = leader == this_replica()->index ? begin_epoch(stages) : 0;
  const std::uint64_t epoch = this_replica()->exchange("its epoch", static_cast<std::int64_t>(own))[leader];
  return is_rank ? begin_epoch(stages, epoch) : epoch;
}

std::int64_t known(std::optional<std::int64_t> count, const Extent& extent, std::string_view call) {
  if (count) return *count;
  fail<ValueError>(
      "{}: the data set {}", call,
      extent.is_endless
          ? "is endless"
          : "does not know its size until it has been read; count its elements in a loop, or cache() it");
}

}  // namespace

/// The state of one loop over a data set.
class Pass {
 public:
  Pass(Dataset data, Position position) : data_(std::move(data)), position_(position) {}

  Position position() const { return position_; }

  bool done() {
    const Stage& stage = Stage::of(data_);
    return stage.index ? position_.element >= stage.extent.elements.value() : !read();
  }

  const Batch& current() {
    if (!read()) fail<IndexError>("the data set has no more elements: it holds {}", position_.element);
    return current_.value().batch;
  }

  void advance() {
    if (done()) return;
    if (!current_) cursor_ = nullptr;  // The cursor has not yet yielded the skipped element, so reopen it.
    current_.reset();
    ++position_.element;
  }

 private:
  void open() {
    Stage::of(data_).forget_skipped();
    cursor_ = Stage::of(data_).open({position_.epoch}, position_.element);
  }

  bool read() {
    if (current_ || has_ended_) return !has_ended_;
    const NoGrad no_grad;
    const OwnerScope owner(nullptr, memory::Kind::data);
    try {
      if (!cursor_) open();
      current_ = cursor_();
    } catch (...) {
      cursor_ = nullptr;
      throw;
    }
    has_ended_ = !current_;
    if (has_ended_) cursor_ = nullptr;
    return !has_ended_;
  }

  Dataset data_;
  Position position_;
  Cursor cursor_;
  std::optional<Element> current_;
  bool has_ended_ = false;
};

const Batch& Dataset::Iterator::operator*() const { return pass_->current(); }
bool Dataset::Iterator::operator==(std::default_sentinel_t /*end*/) const { return pass_->done(); }
Position Dataset::Iterator::position() const { return pass_->position(); }

Dataset::Iterator& Dataset::Iterator::operator++() {
  pass_->advance();
  return *this;
}

Dataset::Dataset(std::shared_ptr<const Stage> stage) : stage_(std::move(stage)) {}

bool Dataset::has_size() const { return stage_->extent.elements.has_value(); }
std::int64_t Dataset::size() const { return known(stage_->extent.elements, stage_->extent, "size"); }
std::int64_t Dataset::samples() const { return known(stage_->extent.samples, stage_->extent, "samples"); }
bool Dataset::is_batched() const { return stage_->extent.is_batched(); }
bool Dataset::is_indexed() const { return static_cast<bool>(stage_->index); }

Dataset::Iterator Dataset::begin() const {
  stop_tracing("iterates over a data set");
  Iterator iterator;
  iterator.pass_ = std::make_shared<Pass>(*this, Position{next_epoch(randomness_of(*stage_))});
  return iterator;
}

Dataset::Iterator Dataset::begin(const Position& position) const {
  stop_tracing("iterates over a data set");
  if (position.element < 0 || position.element > stage_->extent.elements.value_or(INT64_MAX)) {
    fail<IndexError>(
        "begin: the data set has no element {}; does the position belong to a different data set?",
        position.element);
  }
  begin_epoch(randomness_of(*stage_), position.epoch);
  Iterator iterator;
  iterator.pass_ = std::make_shared<Pass>(*this, position);
  return iterator;
}

}  // namespace tare::data
