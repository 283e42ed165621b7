// Progress is shown in samples as well as steps, a split's sizes are logged, and the history continues across
// calls.
#include "support/log.h"
#include "support/models.h"

namespace tare::test {
namespace {

TEST(WhatDoes1875Mean, ProgressCountsSamplesAndHistoryContinues) {
  const Tensor x = host_normal({1500, 2}, float32), y = host_normal({1500, 1}, float32);
  const nn::Trainer trainer(nn::Dense(1), nn::SGD(), nn::mse);
  const Log log;
  set_verbosity(LogLevel::info);
  const Values first = trainer.fit(x, y, {.epochs = 2, .validation_split = 0.2})["loss"];
  const data::Splits parts = data::from_tensors(x, y).split(0.1);
  const Values all = trainer.fit(parts.train, {.validation_data = parts.test})["loss"];

  ASSERT_EQ(log.lines.size(), 5);
  EXPECT_EQ(log.lines[0], "Training on 1,200 samples, validating on 300");
  EXPECT_TRUE(log.lines[2].starts_with("Epoch 2/2  38 steps  1,200 samples"));
  EXPECT_EQ(log.lines[3], "Training on 1,350 samples, validating on 150");
  EXPECT_TRUE(log.lines[4].starts_with("Epoch 3/3  43 steps  1,350 samples"));
  EXPECT_EQ(all, (Values{first[0], first[1], all.at(2)}));
}

}  // namespace
}  // namespace tare::test
