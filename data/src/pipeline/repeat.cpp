// The stage that repeats a data set.
#include "base/fail.h"
#include "pipeline/stage.h"
#include "random/philox.h"

namespace tare::data {
namespace {

class Rounds {
 public:
  Rounds(std::shared_ptr<const Stage> source, Context context, std::int64_t rounds)
      : source_(std::move(source)), context_(std::move(context)), rounds_(rounds) {}

  void start_at(std::int64_t round, std::int64_t first) {
    round_ = round;
    Context context = context_;
    context.epoch = philox64(context_.epoch, round, 0);
    next_ = round < rounds_ ? source_->open(context, first) : nullptr;
  }

  std::optional<Element> operator()() {
    for (bool is_new = false; next_; is_new = true) {
      if (std::optional<Element> element = next_()) return element;
      // Stop an endless repeat of an empty source, which would otherwise spin for ever.
      start_at(is_new && rounds_ == INT64_MAX ? rounds_ : round_ + 1, 0);
    }
    return std::nullopt;
  }

 private:
  std::shared_ptr<const Stage> source_;
  Context context_;
  std::int64_t rounds_, round_ = 0;
  Cursor next_;
};

}  // namespace

Dataset Dataset::repeat(std::optional<std::int64_t> count) const {
  require_at_least("repeat", "count", count.value_or(0), 0);
  const Extent& once = stage_->extent;
  const auto times = [&](std::optional<std::int64_t> size) -> std::optional<std::int64_t> {
    std::int64_t all = 0;
    if (size == 0 || count == 0) return 0;
    if (!size || !count || __builtin_mul_overflow(*size, *count, &all)) return std::nullopt;
    return all;
  };
  Extent extent{times(once.elements), times(once.samples), once.batch_size};
  extent.is_endless = extent.elements != 0 && (!count || once.is_endless);
  Stage stage{text("repeat {}", count.value_or(-1)), {*this}, extent};
  stage.repeats = true;
  stage.handling = Handling::passes_on;
  stage.stream = [source = stage_, count](const Context& context, std::int64_t first) {
    Rounds rounds(source, context, count.value_or(INT64_MAX));
    const std::int64_t size = source->extent.elements.value_or(0);
    rounds.start_at(size > 0 ? first / size : 0, size > 0 ? first % size : 0);
    return without_first(size > 0 ? 0 : first, std::move(rounds));
  };
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
