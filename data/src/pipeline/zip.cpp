// The stage that combines corresponding elements of several data sets.
#include <tare/data/sources.h>

#include "base/fail.h"
#include "pipeline/assembly.h"
#include "pipeline/shuffle.h"

namespace tare::data {
namespace {

/// Adds the element from data set number `set` to the combined element.
using Merge = std::function<void(std::size_t set, const Batch& given, Batch& joint)>;

Element merged(std::span<const Element> given, const Merge& merge) {
  Element joint{{}, given[0].origin};
  for (std::size_t set = 0; set < given.size(); ++set) merge(set, given[set].batch, joint.batch);
  return joint;
}

Extent extent_of(const std::vector<Dataset>& sets, const ZipOptions& options) {
  const std::int64_t batch_size = extent_of_all("zip", sets).batch_size;
  const Extent* shortest = nullptr;
  bool is_known = true;
  for (const Dataset& set : sets) {
    const Extent& extent = Stage::of(set).extent;
    is_known &= extent.elements || extent.is_endless;
    if (!extent.elements) continue;
    if (shortest != nullptr && shortest->elements != extent.elements && !options.shortest) {
      fail<ValueError>(
          "zip: got data sets of {} and {} elements; set the option `shortest` to stop at the end of the "
          "shorter one",
          shortest->elements.value(), *extent.elements);
    }
    if (shortest == nullptr || extent.elements < shortest->elements) shortest = &extent;
  }
  if (is_known && shortest != nullptr) return *shortest;
  return {.batch_size = batch_size, .is_endless = is_known};
}

class SideBySide {
 public:
  SideBySide(std::vector<Dataset> sets, Merge merge, bool may_differ, const Context& context,
             std::int64_t first)
      : sets_(std::move(sets)), merge_(std::move(merge)), may_differ_(may_differ), context_(context) {
    for (const Dataset& set : sets_) cursors_.push_back(Stage::of(set).open(context.in_order(), first));
  }

  std::optional<Element> operator()() {
    std::vector<Element> given;
    std::exception_ptr error;
    bool has_ended = cursors_.empty(), has_more = false;
    for (std::size_t set = 0; set < cursors_.size(); ++set) {
      try {
        std::optional<Element> element = cursors_[set]();
        has_ended |= !element;
        has_more |= element && !Stage::of(sets_[set]).extent.is_endless;
        if (element) given.push_back(std::move(*element));
      } catch (const std::exception&) {  // Advance the other cursors too, to keep them aligned.
        if (!error) error = std::current_exception();
      }
    }
    if (has_ended) cursors_.clear();
    if (error) std::rethrow_exception(error);
    if (has_ended && has_more && !may_differ_)
      fail_as_a_whole(context_,
                      "zip: one data set has ended before another; set the option `shortest` to allow that");
    return has_ended ? std::nullopt : std::optional(merged(given, merge_));
  }

 private:
  std::vector<Dataset> sets_;
  Merge merge_;
  bool may_differ_;
  Context context_;
  std::vector<Cursor> cursors_;
};

/// Returns `zipped`, after checking that all its sources are shuffled in the same way.
Dataset in_step(Dataset zipped) {
  const auto seed_of = [](const Dataset& set) {
    const Stage* shuffle = last_shuffle(set);
    return shuffle != nullptr ? std::optional(shuffle->randomness->seed.load()) : std::nullopt;
  };
  const std::vector<Dataset>& sets = Stage::of(zipped).sources;
  if (std::ranges::adjacent_find(sets, std::not_equal_to(), seed_of) != sets.end()) {
    fail<ValueError>(
        "zip: the data sets are shuffled differently, so inputs would get the targets of other samples; "
        "shuffle after zip(), or for unpaired data, zip them by name");
  }
  return zipped;
}

Dataset zipped(std::string description, const std::vector<Dataset>& sets, const Merge& merge,
               const ZipOptions& options) {
  Stage stage{std::move(description), sets, extent_of(sets, options)};
  if (std::ranges::all_of(sets, &Dataset::is_indexed)) {
    stage.index = [=](const Context& context) {
      std::vector<Reader> readers;
      for (const Dataset& set : sets) readers.push_back(Stage::of(set).index(context));
      const auto combine = [merge](std::span<const Element> given) { return merged(given, merge); };
      Reader joint{[=](std::int64_t position) {
        std::vector<Element> given;
        for (const Reader& reader : readers) given.push_back(reader.get(position));
        return combine(given);
      }};
      joint.copy = [=](std::span<Pick> picks, Assembly& batch) { batch.put(picks, readers, combine, true); };
      return joint;
    };
  } else {
    stage.stream = [=](const Context& context, std::int64_t first) {
      return SideBySide(sets, merge, options.shortest, context, first);
    };
  }
  return Stage::make(std::move(stage));
}

void as_part(std::size_t set, const Batch& given, Batch& joint) {
  if (!given.targets.empty() || !given.weights.empty()) {
    fail<ValueError>(
        "zip: the data set for the {} has {}, expected only inputs; give the data sets names instead",
        part_names[set], given);
  }
  joint.*parts[set] = given.inputs;
}

}  // namespace

Dataset zip(const Dataset& inputs, const Dataset& targets, const ZipOptions& options) {
  return in_step(zipped("zip 2", {inputs, targets}, as_part, options));
}

Dataset zip(const Dataset& inputs, const Dataset& targets, const Dataset& weights,
            const ZipOptions& options) {
  return in_step(zipped("zip 3", {inputs, targets, weights}, as_part, options));
}

Dataset zip(const std::vector<std::pair<std::string, Dataset>>& named, const ZipOptions& options) {
  std::vector<std::string> names;
  std::vector<Dataset> sets;
  std::string description = "zip";
  for (const auto& [name, set] : named) {
    if (std::ranges::count(names, name) > 0) fail<ValueError>("zip: the name '{}' is given twice", name);
    names.push_back(name);
    sets.push_back(set);
    description += " " + name;
  }
  const auto by_name = [names](std::size_t set, const Batch& given, Batch& joint) {
    for (const auto part : parts) {
      for (const auto& [name, x] : given.*part)
        (joint.*part).set(name.empty() ? names[set] : names[set] + "." + name, x);
    }
  };
  return zipped(description, sets, by_name, options);
}

}  // namespace tare::data
