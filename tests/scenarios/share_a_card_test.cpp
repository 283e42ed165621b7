#include <future>

#include "support/memory.h"

namespace tare::test {
namespace {

TEST(Scenario, TheCapIsBytesOrAFractionAndMovesEitherWay) {
  memory::set_limit(memory::Fraction(0.5));
  const Tensor kept = empty({1 << 20});
  empty({1 << 24});
  memory::set_limit(8_MiB);
  EXPECT_LE(memory::stats().reserved, 8_MiB);
  EXPECT_ERROR(memory::set_limit(1_MiB), ValueError, "below", "4.0 MiB");
  EXPECT_THROW(empty({1 << 24}), OutOfMemory);
  memory::set_limit(memory::parse_limit("128MiB"));
  EXPECT_NO_THROW(empty({1 << 24}));
}

TEST(Scenario, ModelsShareADeviceEachWithinItsBudget) {
  const Tensor x = host_normal({256, 8}), y = host_labels({256}, 3);
  const auto make = [] {
    set_seed(1);
    return nn::Sequential{wide_dense(32), nn::Dropout(0.1), wide_dense(3)};
  };
  const auto train = [&](const nn::Sequential& model, const memory::Budget& budget) {
    nn::Trainer(model, nn::SGD(), nn::cross_entropy, {.seed = 1, .memory = {.budget = budget}})
        .fit(x, y, {.epochs = 3, .batch_size = 256, .shuffle = false});
    return all_weights(model);
  };
  const Values alone = train(make(), 1_GiB);

  memory::set_limit(8_MiB);
  const memory::Budget large(1_MiB), small(64_KiB), hopeless(2_KiB);
  auto first = std::async(std::launch::async, train, make(), large);
  auto second = std::async(std::launch::async, train, make(), small);
  auto third = std::async(std::launch::async, train, make(), hopeless);
  EXPECT_THROW(third.get(), OutOfMemory);
  EXPECT_EQ(first.get(), alone);
  EXPECT_TRUE(near(second.get(), alone, rounding));
  EXPECT_GT(large.stats().peak, 64_KiB);
  EXPECT_LE(small.stats().peak, 64_KiB);
}

}  // namespace
}  // namespace tare::test
