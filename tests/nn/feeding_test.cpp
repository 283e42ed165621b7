// Trainer on streams.
#include "data/pipeline_support.h"
#include "support/files.h"
#include "support/log.h"

namespace tare::test {
namespace {

data::Dataset points(std::int64_t count, std::int64_t width = 3) {
  const Tensor x = sin(counting({count, width})).to(Device::cpu());
  return data::from_tensors(x, slice(x, 1, {0, 1}) * 2);
}

struct Fitted {
  explicit Fitted(const nn::TrainerOptions& options = {})
      : model((set_seed(1), nn::Dense(1))),
        trainer(model, nn::SGD({.learning_rate = 1e-5}), nn::mse, options) {}
  Values weights() const { return values(model.parameters()[0].parameter.value()); }

  nn::Dense model;
  nn::Trainer trainer;
};

TEST(Feeding, GivesTheSameWeightsHoweverBatchesArrive) {
  const auto data = [] { return points(70, 1024).shuffle({.seed = 2}); };  // Large enough to be pinned.
  const Fitted plain({.prefetch = false});
  plain.trainer.fit(data(), {.epochs = 2});
  for (const data::Dataset& other : {data(), streamed(data()), data().batch(32).prefetch(),
                                     data().map([](const data::Sample& x) { return x; }, {.workers = 3})}) {
    const Fitted fitted;
    const nn::History history = fitted.trainer.fit(other, {.epochs = 2});
    EXPECT_EQ(fitted.weights(), plain.weights());
    ASSERT_EQ(history.timings.size(), 2);
    EXPECT_GT(history.timings[1].input_seconds, 0);
    EXPECT_LT(history.timings[1].input_seconds, history.timings[1].seconds);
  }
}

TEST(Feeding, EpochsOfAGivenLengthGoOnInTheData) {
  const Fitted whole, cut;
  whole.trainer.fit(points(12).shuffle({.seed = 1}), {.epochs = 2, .batch_size = 4});
  const Log log;
  set_verbosity(LogLevel::info);
  cut.trainer.fit(points(12).shuffle({.seed = 1}), {.epochs = 3, .batch_size = 4, .steps_per_epoch = 2});
  EXPECT_EQ(cut.weights(), whole.weights());
  EXPECT_TRUE(contains(log.lines.at(2), {"Epoch 3/3", "2 steps", "input wait"}));
}

TEST(Feeding, GoesOnFromABatchThatCouldNotBeRead) {
  std::atomic<int> calls = 0, failing = -1;
  const auto data = [&] {
    return streamed(points(20).shuffle({.seed = 1})).map([&](const data::Sample& x) {
      return calls++ == failing ? throw FileError("the disk is away") : x;
    });
  };
  const nn::FitOptions options{.epochs = 3, .batch_size = 4, .steps_per_epoch = 3};
  const Fitted undisturbed, fitted;
  undisturbed.trainer.fit(data(), options);
  failing = calls + 25;
  const data::Dataset flaky = data();
  EXPECT_ERROR(fitted.trainer.fit(flaky, options), FileError, "sample", "the disk is away");
  EXPECT_EQ(fitted.trainer.fit(flaky, options).epochs.size(), 3);
  EXPECT_EQ(fitted.weights(), undisturbed.weights());
}

TEST(Feeding, ScoresAndPredictsOnAStream) {
  const Fitted fitted;
  const data::Dataset all = points(70);
  EXPECT_EQ(fitted.trainer.evaluate(streamed(all))["loss"], fitted.trainer.evaluate(all)["loss"]);
  const Values expected = values(fitted.trainer.predict(all, {.batch_size = 8}));
  EXPECT_EQ(values(fitted.trainer.predict(streamed(all), {.batch_size = 8})), expected);
  EXPECT_EQ(fitted.trainer.plan(streamed(all)).predicted_bytes,
            fitted.trainer.plan(points(64)).predicted_bytes);

  const data::Batch features = *nn::features(fitted.model, all, {.batch_size = 8}).batch(70).begin();
  EXPECT_EQ(values(features.inputs), expected);
  EXPECT_EQ(values(features.targets), values(all.batch(70).begin()->targets));
}

TEST(Feeding, CachedFeaturesFollowTheWeights) {
  const Folder folder;
  const Fitted fitted;
  const auto cached = [&] {
    return nn::features(fitted.model, points(5)).cache({folder.path() + "/features", "v1"});
  };
  const Values before = values(cached().batch(5).begin()->inputs);
  const Log log;
  cached();
  EXPECT_TRUE(log.lines.empty());
  fitted.trainer.train_on_batch(*points(5).batch(5).begin());
  EXPECT_NE(values(cached().batch(5).begin()->inputs), before);
  EXPECT_TRUE(contains(log.lines.at(0), {"rebuilding", "weights"}));
}

TEST(Feeding, CachedFeaturesNameTheWeightsAsTheFirstReleaseDid) {
  const Folder folder;
  const nn::BatchNorm model;
  const Tensor x = ones({2, 3});
  model(x);
  nn::features(model, data::from_tensors(x)).cache({folder.path() + "/features", "v1"});
  // The first release wrote this text for the same model.
  EXPECT_TRUE(contains(folder.read("features"), {"weights with the checksum eebb3feef0d1ce2"}));
}

TEST(Feeding, RefusesDataThatIsEmptyOrEndless) {
  const nn::Trainer trainer = Fitted().trainer;
  const data::Dataset none = streamed(points(0)), endless = points(4).repeat();
  EXPECT_ERROR(trainer.fit(none, {.steps_per_epoch = 2}), ValueError, "no samples");
  EXPECT_ERROR(trainer.evaluate(none), ValueError, "no samples");
  EXPECT_ERROR(trainer.predict(none), ValueError, "no samples");
  EXPECT_ERROR(trainer.fit(endless), ValueError, "steps_per_epoch");
  EXPECT_ERROR(trainer.fit(points(4), {.validation_data = endless}), ValueError, "validation_data",
               "validation_steps");
  EXPECT_ERROR(trainer.evaluate(endless), ValueError, "endless");
  EXPECT_ERROR(trainer.predict(endless), ValueError, "endless");
}

}  // namespace
}  // namespace tare::test
