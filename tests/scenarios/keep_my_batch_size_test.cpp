#include "support/memory.h"

namespace tare::test {
namespace {

TEST(Scenario, ABatchThatIsTooLargeRunsAnywayAndItSaysHow) {
  const Tensor x = host_normal({128, 8, 8, 1}), y = host_labels({128}, 3);
  const auto train = [&](const nn::MemoryOptions& memory) {
    set_seed(0);
    const nn::Sequential model{wide_conv(4), wide_conv(4), nn::Dropout(0.2), nn::Flatten(), wide_dense(3)};
    nn::Trainer(model, nn::SGD(), nn::cross_entropy, {.memory = memory})
        .fit(x, y, {.epochs = 2, .batch_size = 64, .validation_split = 0.5});
    return all_weights(model);
  };
  const Values expected = train({});

  set_verbosity(LogLevel::info);
  const Log log;
  EXPECT_TRUE(near(train({.budget = 160_KiB}), expected, rounding));
  EXPECT_TRUE(
      contains(log.lines.at(1), {"Fitting a training step on 64 samples", "160.0 KiB", "micro-batches"}));
  EXPECT_TRUE(contains(log.lines.at(2), {"Fitting a validation step on 64 samples"}));
}

}  // namespace
}  // namespace tare::test
