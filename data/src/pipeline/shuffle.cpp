#include <atomic>
#include <numeric>

#include "pipeline/stage.h"
#include "random/keys.h"
#include "random/philox.h"

namespace tare::data {
namespace {

/// Fisher and Yates's shuffle. std::shuffle would give another order with another standard library.
std::vector<std::int64_t> permutation(std::int64_t size, std::uint64_t seed, std::uint64_t epoch) {
  std::vector<std::int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[philox64(seed, epoch, i) % i]);
  return order;
}

class Shuffle final : public Stage {
 public:
  Shuffle(std::shared_ptr<Stage> source, std::uint64_t seed)
      : Stage(source->extent()), source_(std::move(source)), seed_(seed) {}

  Reader open() override {
    return [read = source_->open(),
            order = permutation(extent().elements, seed_, epoch_++)](std::vector<std::int64_t> positions) {
      for (std::int64_t& position : positions) position = order[position];
      return read(std::move(positions));
    };
  }

 private:
  std::shared_ptr<Stage> source_;
  std::uint64_t seed_;
  std::atomic<std::uint64_t> epoch_ = 0;
};

}  // namespace

Dataset Dataset::shuffle(const ShuffleOptions& options) const {
  return Dataset(std::make_shared<Shuffle>(stage_, options.seed ? *options.seed : next_seed()));
}

}  // namespace tare::data
