// The stage that joins data sets end to end.
#include <tare/data/sources.h>

#include <numeric>
#include <unordered_set>

#include "base/fail.h"
#include "pipeline/stage.h"

namespace tare::data {
namespace {

/// Random access to data sets that are joined end to end.
class JoinedReaders {
 public:
  JoinedReaders(const std::vector<Dataset>& sets, const Context& context) {
    for (const Dataset& set : sets) {
      readers_.push_back(Stage::of(set).index(context));
      starts_.push_back(starts_.back() + set.size());
    }
  }

  Element get(std::int64_t position) const {
    const std::size_t set = std::ranges::upper_bound(starts_, position) - starts_.begin() - 1;
    return readers_[set].get(position - starts_[set]);
  }

  void fill(std::span<Pick> picks, Assembly& batch) const {
    std::vector<Pick> scratch(picks.size());
    fill_from(0, readers_.size(), picks, scratch, batch);
  }

 private:
  /// Gives the data sets from `first` up to `last` their picks. It halves the range of data sets instead of
  /// visiting each one, because there may be far more data sets than picks.
  void fill_from(std::size_t first, std::size_t last, std::span<Pick> picks, std::span<Pick> scratch,
                 Assembly& batch) const {
    if (picks.empty()) return;
    if (last - first == 1) {
      for (Pick& pick : picks) pick.position -= starts_[first];
      return readers_[first].fill(picks, batch);
    }
    // This stable partition has no branches, because shuffled positions would defeat the branch predictor.
    const std::size_t middle = std::midpoint(first, last);
    const std::int64_t boundary = starts_[middle];
    std::size_t below = 0, above = 0;
    for (const Pick pick : picks) {
      picks[below] = pick;
      scratch[above] = pick;
      below += static_cast<std::size_t>(pick.position < boundary);
      above += static_cast<std::size_t>(pick.position >= boundary);
    }
    std::ranges::copy(scratch.first(above), picks.last(above).begin());
    fill_from(first, middle, picks.first(below), scratch, batch);
    fill_from(middle, last, picks.last(above), scratch, batch);
  }

  std::vector<Reader> readers_;
  std::vector<std::int64_t> starts_ = {0};
};

Reader joined_readers(const std::vector<Dataset>& sets, const Context& context) {
  const auto all = std::make_shared<const JoinedReaders>(sets, context);
  return {std::bind_front(&JoinedReaders::get, all), std::bind_front(&JoinedReaders::fill, all)};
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
