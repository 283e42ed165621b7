#include "support/replicas.h"

namespace tare::test {
namespace {

TEST(Scenario, TheBatchSizeIsTheGlobalOne) {
  const Tensor x = host_normal({50, 4}), y = host_labels({50}, 3);
  const auto weights_after = [&](const nn::Strategy& strategy) {
    set_seed(0);
    const nn::Sequential model{nn::Dense(8, {.activation = nn::tanh, .dtype = float64}), nn::Dropout(0.2),
                               nn::Dense(3, {.dtype = float64})};
    nn::Trainer(model, nn::SGD({.learning_rate = 0.1}), nn::cross_entropy, {.strategy = strategy})
        .fit(x, y, {.epochs = 2, .batch_size = 24});
    return all_weights(model);
  };
  const Values expected = weights_after({});
  for (const int replicas : replica_counts({1, 2, 3, 8}))
    EXPECT_TRUE(
        near(weights_after(distributed::MirroredStrategy({.replicas = replicas})), expected, rounding));
}

}  // namespace
}  // namespace tare::test
