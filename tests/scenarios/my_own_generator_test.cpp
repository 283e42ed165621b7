// A function makes augmented samples without end, on 8 workers.
#include <set>

#include "support/expect.h"

namespace tare::test {
namespace {

data::Sample noisy_point(data::Random& random) {
  const double x = random.uniform(-1, 1);
  return {Tensor::from({x}).to(float32), Tensor::from({2 * x + random.normal(0, 0.01)}).to(float32)};
}

TEST(MyOwnGenerator, WorkersDrawDifferentNumbersWhateverTheirCount) {
  const auto first = [](int workers) {
    return values(data::generate(noisy_point, {.workers = workers, .seed = 1}).batch(64).begin()->inputs);
  };
  const Values drawn = first(8);
  EXPECT_EQ(std::set(drawn.begin(), drawn.end()).size(), 64);
  EXPECT_EQ(drawn, first(1));
}

TEST(MyOwnGenerator, TrainsInEpochsOfAGivenLengthAndBoundedMemory) {
  for (const bool ordered : {true, false}) {
    std::atomic<std::size_t> most = 0;
    const auto watched = [&](data::Random& random) {
      most = std::max(most.load(), memory::stats(Device::cpu()).data.count());
      return noisy_point(random);
    };
    const auto points = data::generate(watched, {.workers = 8, .ordered = ordered, .buffer = 64_KiB});
    const nn::Trainer trainer(nn::Dense(1), nn::SGD({.learning_rate = 0.3}), nn::mse);
    const nn::History history = trainer.fit(points, {.epochs = 5, .steps_per_epoch = 20});
    EXPECT_LT(history["loss"].back(), 1e-3);
    EXPECT_LT(Bytes(most), 128_KiB);  // All 3,200 samples would take 1.6 MiB.
  }
}

}  // namespace
}  // namespace tare::test
