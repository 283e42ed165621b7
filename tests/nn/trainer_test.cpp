#include <cmath>

#include "support/models.h"

namespace tare::test {
namespace {

/// Points labelled by the quadrant that they lie in.
struct Trainers : testing::Test {
  static nn::Sequential classifier(double dropout = 0) {
    set_seed(5);
    return {nn::Dense(16, {.activation = nn::tanh}), nn::Dropout(dropout), nn::Dense(4)};
  }

  Tensor x = random_normal({101, 2}, {.device = Device::cpu()});
  Tensor y = (select(x, 1, 0) > 0) * 2 + (select(x, 1, 1) > 0);
};

TEST_F(Trainers, FitLearnsAndKeepsAHistoryAcrossCalls) {
  const nn::Trainer trainer(classifier(), nn::Adam({.learning_rate = 0.05}), nn::cross_entropy,
                            {.metrics = {nn::accuracy}});
  trainer.fit(x, y, {.epochs = 2, .batch_size = 16});
  const nn::History history = trainer.fit(x, y, {.epochs = 10, .validation_data = data::from_tensors(x, y)});
  ASSERT_EQ(history["loss"].size(), 12);
  EXPECT_EQ(history["val_loss"].size(), 10);
  EXPECT_LT(history["loss"].back(), history["loss"].front() / 4);
  EXPECT_GT(history["val_accuracy"].back(), 0.95);
  EXPECT_ERROR(history["acc"], ValueError, "'acc'", "val_accuracy");
}

TEST_F(Trainers, FitEqualsAHandWrittenLoop) {
  const data::Dataset batches = data::from_tensors(x, y).batch(40);
  const nn::Sequential trained = classifier();
  nn::Trainer(trained, nn::Adam(), nn::cross_entropy).fit(batches, {.epochs = 3, .max_steps = 5});

  const nn::Sequential by_hand = classifier();
  const nn::Adam adam;
  for (int steps = 0; steps < 5;) {
    for (auto batch = batches.begin(); batch != batches.end() && steps < 5; ++batch, ++steps) {
      mean(cross_entropy(by_hand(batch->inputs.to(default_device())), batch->targets.to(default_device())))
          .backward();
      adam.step(by_hand);
    }
  }
  EXPECT_TRUE(near(all_weights(trained), all_weights(by_hand), 5 * 0x1p-23));
}

TEST_F(Trainers, ScoresAndPredictionsDoNotDependOnTheBatchSize) {
  const nn::Trainer trainer(classifier(0.5), nn::SGD(), nn::cross_entropy, {.metrics = {nn::accuracy}});
  const Tensor logits = trainer.predict(x, {.batch_size = 101});
  EXPECT_EQ(logits.device(), Device::cpu());
  EXPECT_TRUE(near(values(trainer.predict(x, {.batch_size = 7})), values(logits), 16 * 0x1p-23));

  double loss = 0;
  double right = 0;
  for (int i = 0; i < 101; ++i) {
    const Values row = values(logits[i]);
    loss += std::log(std::exp(row[0]) + std::exp(row[1]) + std::exp(row[2]) + std::exp(row[3])) -
            row[y[i].item<int>()];
    right += std::ranges::max(row) == row[y[i].item<int>()] ? 1 : 0;
  }
  const nn::Scores scores = trainer.evaluate(x, y, {.batch_size = 33});
  EXPECT_NEAR(scores["loss"], loss / 101, 16 * 0x1p-23);
  EXPECT_EQ(scores["accuracy"], right / 101);
}

TEST_F(Trainers, WeightsAndCustomLossesFollowTheDefinition) {
  const nn::Dense line(1, {.use_bias = false, .kernel_initializer = nn::constant(1)});
  const Tensor inputs = Tensor::from({1.0F, 2.0F}, {2, 1});
  const Tensor targets = Tensor::from({0.0F, 0.0F}, {2, 1});
  const nn::Trainer trainer(line, nn::SGD({.learning_rate = 0.125}), nn::mse);
  // (3 * 1^2 + 0.5 * 2^2) / 2, whose slope in the weight is 5.
  EXPECT_EQ(trainer.train_on_batch({inputs, targets, Tensor::from({3.0, 0.5})})["loss"], 2.5);
  EXPECT_EQ(all_weights(line), Values{0.375});

  const nn::Trainer scalar(line, nn::SGD(), [](const Tensor& p, const Tensor& t) { return max(p - t); });
  EXPECT_EQ(scalar.evaluate(inputs, targets)["loss"], 0.75);
}

TEST_F(Trainers, TheSameSeedGivesTheSameBitsAndEachStepNewMasks) {
  const auto train = [&](std::uint64_t seed) {
    const nn::Sequential model = classifier(0.5);
    nn::Trainer(model, nn::Adam(), nn::cross_entropy, {.seed = seed}).fit(x, y, {.epochs = 2});
    return all_weights(model);
  };
  EXPECT_EQ(train(1), train(1));
  EXPECT_NE(train(1), train(2));
  const nn::Trainer still(classifier(0.5), nn::SGD({.learning_rate = 0}), nn::cross_entropy);
  EXPECT_NE(still.train_on_batch({x, y})["loss"], still.train_on_batch({x, y})["loss"]);
}

TEST_F(Trainers, ABadLabelChangesNothing) {
  const auto train = [&](bool disturbed) {
    const nn::Sequential model = classifier(0.5);
    const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy);
    trainer.train_on_batch({x, y});
    if (disturbed) {
      EXPECT_ERROR(trainer.train_on_batch({x, y + 1}), IndexError, "label 4 is out of range", "0 to 3");
    }
    trainer.train_on_batch({x, y});
    return all_weights(model);
  };
  EXPECT_EQ(train(true), train(false));
}

TEST_F(Trainers, DroppingAModelFreesAllItsMemory) {
  const Bytes start = memory::stats().live;
  nn::Trainer(classifier(0.5), nn::Adam(), nn::cross_entropy, {.metrics = {nn::accuracy}}).fit(x, y);
  EXPECT_EQ(memory::stats().live, start);
}

TEST_F(Trainers, ProgressIsPlainLinesInALog) {
  std::vector<std::string> lines;
  set_verbosity(LogLevel::info);
  set_log_sink([&](LogLevel /*level*/, std::string_view line) { lines.emplace_back(line); });
  nn::Trainer(classifier(), nn::SGD(), nn::cross_entropy, {.metrics = {nn::accuracy}})
      .fit(x, y, {.epochs = 2});
  set_log_sink({});
  ASSERT_FALSE(lines.empty());
  EXPECT_TRUE(
      contains(lines.back(), {"Epoch 2/2", "4 steps", "101 samples", "samples/s", "loss ", "accuracy "}));
  EXPECT_EQ(lines.back().find_first_of("\r\n\x1b"), std::string::npos);
}

TEST_F(Trainers, ExplainMisuse) {
  const nn::Trainer trainer(classifier(), nn::SGD(), nn::cross_entropy);
  EXPECT_ERROR(trainer.fit(x, slice(y, 0, {.stop = 5})), ShapeError, "101 samples");
  EXPECT_ERROR(trainer.fit(x, y.to(float32)), TypeError, "labels", "to(int64)");
  EXPECT_ERROR(trainer.fit(x.to(float64), y), TypeError, "0 (Dense)", "to(float32)");
  EXPECT_ERROR(trainer.fit(data::from_tensors(x)), ValueError, "no targets");
  EXPECT_ERROR(trainer.fit(data::from_tensors(x, y).batch(8), {.batch_size = 4}), ValueError,
               "batched already");
  EXPECT_ERROR(trainer.predict(zeros({0, 2})), ValueError, "no samples");
  EXPECT_ERROR(trainer.train_on_batch({x, y, ones({3})}), ShapeError, "weights of [3]");
  EXPECT_ERROR(nn::Trainer(nn::Dense(1), nn::SGD(), nn::mse).fit(x, y), ShapeError, "[32, 1]", "[32]");
  EXPECT_ERROR(nn::Trainer(nn::Sequential{nn::Dense(4), nn::softmax}, nn::SGD(), nn::cross_entropy).fit(x, y),
               ValueError, "remove the softmax");
  EXPECT_ERROR(nn::Trainer(nn::Dense(1), nn::SGD(), nn::mse, {.metrics = {nn::accuracy, nn::accuracy}}),
               ValueError, "two scores");
}

}  // namespace
}  // namespace tare::test
