#include "pipeline/permutation.h"
#include "pipeline/workers.h"

namespace tare::data {
namespace {

class ShuffleBuffer {
 public:
  ShuffleBuffer(Cursor source, Bytes size, Random random)
      : source_(std::move(source)), most_bytes_(size.count()), random_(random) {}

  std::optional<Element> operator()() {
    while (held_.empty() || bytes_ < most_bytes_) {
      std::optional<Element> element = source_();
      if (!element) break;
      const std::size_t bytes = compact(*element);
      held_.emplace_back(std::move(*element), bytes);
      bytes_ += bytes;
    }
    if (held_.empty()) return std::nullopt;
    std::swap(held_[random_.integer(0, std::ssize(held_))], held_.back());
    auto [element, bytes] = std::move(held_.back());
    held_.pop_back();
    bytes_ -= bytes;
    return std::move(element);
  }

 private:
  Cursor source_;
  std::size_t most_bytes_, bytes_ = 0;
  Random random_;
  std::vector<std::pair<Element, std::size_t>> held_;
};

}  // namespace

Dataset Dataset::shuffle(const ShuffleOptions& options) const {
  Stage stage{with_seed("shuffle", options.seed), {*this}, stage_->extent};
  stage.shuffles = true;
  stage.randomness = seeded(options.seed);
  if (is_indexed()) {
    stage.handling = Handling::passes_on;
    stage.index = [source = stage_, own = stage.randomness, size = size()](const Context& context) {
      return reordered(source->index(context), Permutation(size, own->seed, context.epoch));
    };
  } else {
    stage.stream = [source = stage_, own = stage.randomness, size = options.buffer](const Context& context,
                                                                                    std::int64_t first) {
      return without_first(
          first, ShuffleBuffer(source->open(context.unpinned()), size, Random(own->seed, context.epoch)));
    };
  }
  return Stage::make(std::move(stage));
}

}  // namespace tare::data
