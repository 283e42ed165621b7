#include "support/replicas.h"

namespace tare::test {
namespace {

TEST(Scenario, AnRnnClassifierGoesToFourDevicesWithOneChangedLine) {
  NEEDS_REPLICAS(4);
  const Tensor text = with_lengths(1 + host_labels({64, 5}, 4), 2 + host_labels({64}, 4));
  const Tensor starts_low = (select(text, 1, 0) <= 2).to(int64);

  const nn::Sequential model{nn::Embedding(5, 8), nn::LSTM(8), nn::Dense(2)};
  const nn::Trainer trainer(
      model, nn::Adam({.learning_rate = 0.05}), nn::cross_entropy,
      {.metrics = {nn::accuracy}, .strategy = distributed::MirroredStrategy({.replicas = 4})});
  trainer.fit(text, starts_low, {.epochs = 12});
  EXPECT_EQ(trainer.evaluate(text, starts_low)["accuracy"], 1);
  EXPECT_EQ(values(argmax(nn::predict(model, text), -1)), values(starts_low));
}

}  // namespace
}  // namespace tare::test
