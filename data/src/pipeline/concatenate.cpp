// The stage that joins data sets end to end.
#include <tare/data/sources.h>

#include <unordered_set>

#include "base/fail.h"
#include "pipeline/stage.h"

namespace tare::data {
namespace {

Reader joined_readers(const std::vector<Dataset>& sets, const Context& context) {
  struct Shared {
    std::size_t set_at(std::int64_t position) const {
      // A branchless binary search: shuffled positions would defeat the branch predictor.
      std::size_t set = 0;
      for (std::size_t left = starts.size(); left > 1; left -= left / 2)
        set += starts[set + left / 2] <= position ? left / 2 : 0;
      return set;
    }
    std::vector<Reader> readers;
    std::vector<std::int64_t> starts = {0};
  };
  const auto all = std::make_shared<Shared>();
  for (const Dataset& set : sets) {
    all->readers.push_back(Stage::of(set).index(context));
    all->starts.push_back(all->starts.back() + set.size());
  }
  return {[all](std::int64_t position) {
            const std::size_t set = all->set_at(position);
            return all->readers[set].get(position - all->starts[set]);
          },
          [all](std::span<Pick> picks, Assembly& batch) {
            if (all->readers.size() == 1) return all->readers[0].fill(picks, batch);
            // Group the picks by sorting them, because there may be far more data sets than picks.
            std::ranges::sort(picks, {}, &Pick::position);
            while (!picks.empty()) {
              const std::size_t set = all->set_at(picks[0].position);
              const auto end = std::ranges::lower_bound(picks, all->starts[set + 1], {}, &Pick::position);
              const std::span<Pick> own(picks.begin(), end);
              for (Pick& pick : own) pick.position -= all->starts[set];
              all->readers[set].fill(own, batch);
              picks = picks.subspan(own.size());
            }
          }};
}

Cursor joined_cursors(const std::vector<Dataset>& sets, const Context& context, std::int64_t first) {
  std::size_t set = 0;
  for (; set < sets.size() && sets[set].has_size() && first >= sets[set].size(); ++set)
    first -= sets[set].size();
  const bool lies_within = set < sets.size() && sets[set].has_size();
  Cursor rest = [=, next = Cursor(), start = lies_within ? first : 0]() mutable -> std::optional<Element> {
    for (; set < sets.size(); ++set, next = nullptr) {
      if (!next) next = Stage::of(sets[set]).open(context, std::exchange(start, 0));
      if (std::optional<Element> element = next()) return element;
    }
    return std::nullopt;
  };
  return without_first(lies_within ? 0 : first, std::move(rest));
}

}  // namespace

Extent extent_of_all(std::string_view call, const std::vector<Dataset>& sets) {
  if (sets.empty()) fail<ValueError>("{}: got no data sets", call);
  Extent all = Extent::of(0);
  const auto add = [](std::optional<std::int64_t>& sum, std::optional<std::int64_t> more) {
    if (!sum || !more || __builtin_add_overflow(*sum, *more, &*sum)) sum.reset();
  };
  const Categories first = call != "zip" ? categories_of(sets[0]) : Categories();
  for (const Dataset& set : sets) {
    if (!first.empty()) require_same_ids(call, "the first data set", first, "another", categories_of(set));
    if (set.is_batched() != sets[0].is_batched())
      fail<ValueError>("{}: some of the data sets are batched and some are not", call);
    const Extent& extent = Stage::of(set).extent;
    add(all.elements, extent.elements);
    add(all.samples, extent.samples);
    all.batch_size = std::max(all.batch_size, extent.batch_size);
    all.is_endless |= extent.is_endless;
  }
  return all;
}

Dataset concatenate(const std::vector<Dataset>& sets) {
  Stage stage{text("concatenate {}", sets.size()), sets, extent_of_all("concatenate", sets)};
  std::unordered_set<const Stage*> distinct;
  for (const Dataset& set : sets) stage.duplicates |= !distinct.insert(&Stage::of(set)).second;
  stage.handling = Handling::passes_on;
  if (stage.extent.elements && std::ranges::all_of(sets, &Dataset::is_indexed)) {
    stage.index = [sets](const Context& context) { return joined_readers(sets, context); };
  } else {
    stage.stream = [sets](const Context& context, std::int64_t first) {
      return joined_cursors(sets, context, first);
    };
  }
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
