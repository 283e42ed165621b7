#include "support/models.h"

namespace tare::test {
namespace {

TEST(Scenario, DoublesFromTheUserNeverTurnWeightsIntoFloat64) {
  const Tensor table = 1e6 + 50 * host_normal({400, 3});
  const Tensor prices = sum(table - 1e6, 1, {.keepdims = true}) / 100;
  ASSERT_EQ(table.dtype(), float64);

  const nn::Sequential model{nn::Normalization().adapt(table),
                             nn::Dense(16),
                             nn::BatchNorm({.momentum = 0.8}),
                             nn::PReLU({.alpha_initializer = nn::constant(0.25)}),
                             nn::Dropout(0.1),
                             nn::Dense(1)};
  const nn::Trainer trainer(model, nn::Adam({.learning_rate = 0.02}), nn::mse);
  EXPECT_ERROR(trainer.fit(table, prices), TypeError, "targets of float64",
               "convert the targets with to(float32)");

  const nn::History history = trainer.fit(table, prices.to(float32), {.epochs = 5, .validation_split = 0.2});
  EXPECT_LT(history["val_loss"].back(), var(prices).item<double>() / 10);
  for (const nn::NamedParameter& named : model.parameters())
    EXPECT_EQ(named.parameter.value().dtype(), float32);
  EXPECT_EQ((trainer.predict(table) * 100.0 + 0.5).dtype(), float32);

  const nn::Sequential raw{nn::Dense(1)};
  EXPECT_ERROR(nn::predict(raw, table), TypeError, "0 (Dense)", "input of float64 [32, 3]",
               "convert the input with to(float32)");
}

}  // namespace
}  // namespace tare::test
