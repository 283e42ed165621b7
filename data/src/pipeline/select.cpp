// The stages that select elements by index: take(), skip() and shard().
#include "base/fail.h"
#include "pipeline/shuffle.h"
#include "pipeline/stage.h"

namespace tare::data {
namespace {

/// The elements `start`, `start + step` and so on, but no more than `most`.
struct Selection {
  std::int64_t start = 0, step = 1;
  std::optional<std::int64_t> most = {};
};

Extent extent_of(const Dataset& source, const Selection& selection) {
  const Extent& all = Stage::of(source).extent;
  std::optional<std::int64_t> count = all.is_endless ? selection.most : std::nullopt;
  if (all.elements) {
    count = *all.elements > selection.start ? (*all.elements - selection.start - 1) / selection.step + 1 : 0;
    count = std::min(*count, selection.most.value_or(INT64_MAX));
  }
  Extent extent = all.subset(count);
  extent.is_endless = all.is_endless && !selection.most;
  return extent;
}

Cursor select(const Stage& source, const Context& context, const Selection& selection, std::int64_t first) {
  // An element that throws gets no index, so a stream's skipped elements must be read in order to count them.
  const bool is_prefix = selection.start == 0 && selection.step == 1;
  return [next = source.open(context.in_order(), is_prefix ? first : 0), step = selection.step,
          check = is_prefix ? nullptr
                            : overlap_check(selection.step > 1 ? "shard" : "skip", source, context, false),
          left = selection.most.value_or(INT64_MAX) - first,
          gap = is_prefix ? 0 : selection.start + first * selection.step]() mutable {
    std::optional<Element> element;
    if (left <= 0) return element;
    while (gap > 0) gap = next() ? gap - 1 : 0;
    element = next();
    if (check) check();
    gap = step - 1;
    if (--left == 0) next = nullptr;  // Stops the source's workers.
    return element;
  };
}

Dataset selected(const Dataset& source, std::string description, const Selection& selection) {
  Stage stage{std::move(description), {source}, extent_of(source, selection)};
  stage.handling = Handling::passes_on;
  if (source.is_indexed()) {
    stage.index = [=](const Context& context) {
      return reordered(Stage::of(source).index(context),
                       [=](std::int64_t position) { return selection.start + position * selection.step; });
    };
  } else {
    stage.stream = [=](const Context& context, std::int64_t first) {
      return select(Stage::of(source), context, selection, first);
    };
  }
  return Stage::make(std::move(stage));
}

}  // namespace

Dataset Dataset::take(std::int64_t count) const {
  require_at_least("take", "count", count, 0);
  return selected(*this, text("take {}", count), {.most = count});
}

Dataset Dataset::skip(std::int64_t count) const {
  require_at_least("skip", "count", count, 0);
  bool repeats = false;  // With repeat(), every sample appears anyway, so nothing is meant to be held out.
  stage_->visit([&](const Stage& stage) { repeats |= stage.repeats; });
  if (count > 0 && !repeats && last_shuffle(*this) != nullptr) {
    fail<ValueError>(
        "skip: after shuffle() it would drop different samples in each epoch, so none would be held out; use "
        "split() before shuffle(), or begin(position) to resume an epoch");
  }
  return selected(*this, text("skip {}", count), {.start = count});
}

Dataset Dataset::shard(std::int64_t count, std::int64_t index) const {
  require_at_least("shard", "count", count, 1);
  if (index < 0 || index >= count)
    fail<ValueError>("shard: got the index {}, expected 0 to {}", index, count - 1);
  const auto part_of = [&](const Dataset& all) {
    return selected(all, text("shard {} of {}", index, count), {.start = index, .step = count});
  };
  const Stage* shuffle = count > 1 ? last_shuffle(*this) : nullptr;
  if (shuffle == nullptr) return part_of(*this);
  const std::optional<Dataset> unshuffled = without_shuffle(*this);
  if (!unshuffled)
    fail<ValueError>(
        "shard: the shards would overlap, because each epoch has a new order; shard before shuffle()");
  return shuffle->shuffles(part_of(*unshuffled));
}

}  // namespace tare::data
