// Trainer replays recorded steps, which must change nothing but the speed.
#include <cmath>

#include "support/expect.h"
#include "support/log.h"

namespace tare::test {
namespace {

struct Training {
  explicit Training(Execution execution)
      : trainer(model, adam, nn::cross_entropy, {.metrics = {nn::accuracy}, .compile = {execution}}) {}

  void train() {
    const nn::History history =
        trainer.fit(inputs, labels, {.epochs = 2, .batch_size = 4});  // The last batch is short.
    const Values predictions = values(trainer.predict(inputs));
    seen.insert(seen.end(), predictions.begin(), predictions.end());
    seen.insert(seen.end(), {history["loss"].back(), trainer.evaluate(inputs, labels)["accuracy"]});
  }

  Tensor weight() const { return model.parameters()[0].parameter.value(); }

  Tensor inputs = random_normal({10, 5}, {float64, Device::cpu()});
  Tensor labels = Tensor::from({0, 1, 2, 0, 1, 2, 0, 1, 2, 0});
  nn::Sequential model{nn::Dense(8, {.dtype = float64}), nn::PReLU({.dtype = float64}), nn::Dropout(0.25),
                       nn::Dense(3, {.dtype = float64})};
  nn::Adam adam{{.learning_rate = 0.01}};
  nn::Trainer trainer;
  Values seen;
};

Values eventful_training(Execution execution) {
  set_seed(0);
  Training run(execution);
  run.train();
  run.adam.set_learning_rate(0.1);
  run.train();

  run.weight().set_requires_grad(false);
  const Values frozen = values(run.weight());
  run.train();
  EXPECT_EQ(values(run.weight()), frozen);
  run.weight().fill(0.25).set_requires_grad();
  run.train();
  EXPECT_NE(values(run.weight()), Values(frozen.size(), 0.25));

  run.model.add(nn::tanh);
  run.train();
  EXPECT_EQ(run.trainer.recordings().empty(), execution == Execution::eager);
  return run.seen;
}

TEST(RecordedTraining, FollowsNewRatesFreezingLoadingModesAndLayers) {
  const Values eager = eventful_training(Execution::eager);
  EXPECT_TRUE(near(eventful_training(Execution::recorded), eager, 1e-12));
  EXPECT_TRUE(near(eventful_training(Execution::checked), eager, 1e-12));
}

TEST(RecordedTraining, AModelThatReadsValuesRunsEagerlyAndSaysSoOnce) {
  const Log log;
  Training run(Execution::recorded);
  int reads = 0;
  run.model.add(nn::Activation([&](const Tensor& x) {
    reads += std::isfinite(sum(x).item<double>()) ? 1 : 0;
    return x;
  }));
  run.train();
  EXPECT_EQ(reads, 2 * 3 + 1 + 1);
  ASSERT_EQ(log.lines.size(), 1);
  EXPECT_TRUE(contains(log.lines[0], {"runs a step eagerly", "reads the values"}));
}

TEST(RecordedTraining, FitKeepsNoArena) {
  Training run(Execution::recorded);
  run.train();
  for (const memory::Owner& owner : memory::owners()) EXPECT_NE(owner.kind, memory::Kind::arena);
}

}  // namespace
}  // namespace tare::test
