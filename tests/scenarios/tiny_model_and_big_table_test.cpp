// A step on a table takes less time than most pipelines need to make its batch.
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

TEST(TinyModelAndBigTable, RowsGoStraightFromTheFileIntoBatches) {
  const Folder folder;
  const Tensor x = random_normal({20'000, 10});
  data::write_npy(folder.path() + "/x.npy", x);
  data::write_npy(folder.path() + "/y.npy", (slice(x, 1, {0, 1}) > 0).to(float32));
  const auto batches =
      data::from_npy(folder.path() + "/x.npy", folder.path() + "/y.npy").shuffle().batch(1000);
  EXPECT_EQ(memory::stats(Device::cpu()).data, 0_B);

  nn::Sequential model;
  for (int i = 0; i < 3; ++i) model.add(nn::Dense(16)).add(nn::PReLU());
  const nn::Trainer trainer(model.add(nn::Dense(1)), nn::Adam({.learning_rate = 0.03}),
                            nn::binary_cross_entropy);
  EXPECT_LT(trainer.fit(batches, {.epochs = 2})["loss"].back(), 0.1);
}

}  // namespace
}  // namespace tare::test
