// The stages that read from several data sets in turn.
#include <tare/data/sources.h>

#include "base/fail.h"
#include "pipeline/shuffle.h"
#include "pipeline/user_code.h"

namespace tare::data {
namespace {

/// Reads from several cursors in turn, and replaces each cursor that ends with a new one from `open_next`.
/// `open_next` returns a null cursor when there are no more.
Cursor in_turns(std::function<Cursor()> open_next, const InterleaveOptions& options) {
  return [=, open_next = std::move(open_next), open = std::vector<Cursor>(), turn = std::size_t{0},
          taken = std::int64_t{0}]() mutable -> std::optional<Element> {
    for (;; taken = 0) {
      if (taken == options.block) {
        ++turn;
        continue;
      }
      if (turn == open.size() && std::ssize(open) < options.cycle) open.emplace_back();
      if (turn == open.size()) turn = 0;
      if (!open[turn]) open[turn] = open_next();
      if (!open[turn]) {
        open.erase(open.begin() + static_cast<std::ptrdiff_t>(turn));
        if (open.empty()) return std::nullopt;
        if (turn == open.size()) turn = 0;
      } else if (std::optional<Element> element = open[turn]()) {
        ++taken;
        return element;
      } else {
        open[turn++] = nullptr;
      }
    }
  };
}

}  // namespace

Dataset Dataset::interleave(std::function<Dataset(const Sample&)> open,
                            const InterleaveOptions& options) const {
  if (!open) fail<ValueError>("interleave: got an empty function");
  require_at_least("interleave", "cycle", options.cycle, 1);
  require_at_least("interleave", "block", options.block, 1);
  Stage stage{text("interleave {} by {}", options.cycle, options.block),
              {*this},
              {.is_endless = stage_->extent.is_endless}};
  stage.randomness = seeded({}, false);
  stage.chooses = true;
  stage.calls_user_code = true;
  stage.skipped = std::make_shared<std::atomic<std::int64_t>>(0);
  stage.stream = [=, source = stage_, randomness = stage.randomness, skipped = stage.skipped](
                     const Context& context, std::int64_t first) {
    auto open_next = [=, next = source->open(context.unpinned()),
                      number = std::int64_t{0}]() mutable -> Cursor {
      const std::optional<Element> element = next();
      if (!element) return nullptr;
      const RandomScope seeds(Random(randomness->seed, number++)());
      const Dataset inner = call_for(element->origin, [&] { return open(element->batch); });
      if (inner.is_batched())
        fail<ValueError>(
            "interleave: the function returned a batched data set; call batch() after interleave() instead");
      // Stage::visit() cannot reach the inner stages, so report their randomness and skipped samples here.
      return [=, cursor = Stage::of(inner).open(context), counted = inner.skipped()]() mutable {
        std::optional<Element> given = cursor();
        if (random_stage(Stage::of(inner)) != nullptr || last_shuffle(inner) != nullptr)
          randomness->has_drawn = true;
        const std::int64_t all = inner.skipped();
        *skipped += all - std::exchange(counted, all);
        return given;
      };
    };
    return without_first(first, in_turns(std::move(open_next), options));
  };
  return Stage::make(std::move(stage));
}

Dataset interleave(const std::vector<Dataset>& sets, std::int64_t block) {
  require_at_least("interleave", "block", block, 1);
  Stage stage{text("interleave {} by {}", sets.size(), block), sets, extent_of_all("interleave", sets)};
  stage.stream = [=](const Context& context, std::int64_t first) {
    const auto open_next = [=, set = std::size_t{0}]() mutable -> Cursor {
      return set < sets.size() ? Stage::of(sets[set++]).open(context) : nullptr;
    };
    return without_first(first, in_turns(open_next, {std::ssize(sets), block}));
  };
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
