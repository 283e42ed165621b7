#include "pipeline/stage.h"
#include "runtime/fail.h"

namespace tare::data {
namespace {

class Batching final : public Stage {
 public:
  Batching(std::shared_ptr<Stage> source, std::int64_t size, std::int64_t samples)
      : Stage({samples / size + (samples % size != 0 ? 1 : 0), samples, true}),
        source_(std::move(source)),
        size_(size) {}

  Reader open() override {
    return [read = source_->open(), size = size_,
            samples = extent().samples](const std::vector<std::int64_t>& batches) {
      std::vector<std::int64_t> positions;
      for (const std::int64_t batch : batches) {
        for (std::int64_t i = batch * size; i < std::min((batch + 1) * size, samples); ++i)
          positions.push_back(i);
      }
      return read(std::move(positions));
    };
  }

 private:
  std::shared_ptr<Stage> source_;
  std::int64_t size_;
};

}  // namespace

Dataset Dataset::batch(std::int64_t size, const BatchOptions& options) const {
  if (size < 1) fail<ValueError>("batch: got a size of {}, expected at least 1", size);
  if (is_batched()) fail<ValueError>("batch: the data set is batched already");
  return Dataset(
      std::make_shared<Batching>(stage_, size, samples() - (options.drop_remainder ? samples() % size : 0)));
}

}  // namespace tare::data
