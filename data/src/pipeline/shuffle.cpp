#include "pipeline/shuffle.h"

#include "base/fail.h"
#include "pipeline/permutation.h"
#include "pipeline/shuffle_buffer.h"

namespace tare::data {
namespace {

Dataset shuffled(const Dataset& source, const ShuffleOptions& options,
                 const std::shared_ptr<Randomness>& own) {
  Stage stage{with_seed("shuffle", options.seed), {source}, Stage::of(source).extent};
  stage.shuffles = [=](const Dataset& other) { return shuffled(other, options, own); };
  stage.randomness = own;
  if (source.is_indexed()) {
    stage.handling = Handling::passes_on;
    stage.index = [=](const Context& context) {
      Reader reader = Stage::of(source).index(context);
      return context.is_unshuffled
                 ? reader
                 : reordered(std::move(reader), Permutation(source.size(), own->seed, context.epoch));
    };
  } else {
    stage.stream = [=](const Context& context, std::int64_t first) {
      if (context.is_unshuffled) return Stage::of(source).open(context, first);
      return without_first(first, through_buffer(Stage::of(source).open(context.unpinned()), options.buffer,
                                                 Random(own->seed, context.epoch), context));
    };
  }
  return Stage::make(std::move(stage));
}

}  // namespace

Dataset Dataset::shuffle(const ShuffleOptions& options) const {
  return shuffled(*this, options, seeded(options.seed));
}

const Stage* last_shuffle(const Dataset& data) {
  const Stage& stage = Stage::of(data);
  if (stage.shuffles || stage.undoes_shuffles) return stage.shuffles ? &stage : nullptr;
  for (const Dataset& source : stage.sources) {
    if (const Stage* found = last_shuffle(source)) return found;
  }
  return nullptr;
}

std::optional<Dataset> without_shuffle(const Dataset& data) {
  const Stage* below = &Stage::of(data);
  while (below->handling == Handling::maps && below->index) below = &Stage::of(below->sources[0]);
  if (!below->shuffles || last_shuffle(below->sources[0]) != nullptr) return std::nullopt;
  if (below == &Stage::of(data)) return below->sources[0];

  Stage stage{"unshuffled", {data}, Stage::of(data).extent};
  stage.undoes_shuffles = true;
  stage.index = [data](Context context) {
    context.is_unshuffled = true;
    return Stage::of(data).index(context);
  };
  return Stage::make(std::move(stage));
}

std::function<void()> overlap_check(std::string_view call, const Stage& source, const Context& context,
                                    bool by_values) {
  std::vector<const Stage*> random;
  source.visit([&](const Stage& chooser) {
    if (!chooser.chooses) return;
    chooser.visit([&](const Stage& stage) {
      if (stage.randomness != nullptr && (by_values || (&stage == &chooser && !stage.sources.empty())))
        random.push_back(&stage);
    });
  });
  return [=] {
    for (const Stage* stage : random) {
      if (!stage->randomness->has_drawn) continue;
      fail_as_a_whole(context, text("{0}: the earlier stage '{1}' is random, so the parts would overlap; "
                                    "call {0}() before that stage, or cache() first",
                                    call, stage->description));
    }
  };
}

}  // namespace tare::data
