#include <cmath>

#include "nn/runs/support.h"
#include "support/files.h"

namespace tare::test {
namespace {

struct Logarithm : nn::Module {
  Tensor forward(const Tensor& x) const override { return log(x); }
};

/// Only sample 13, which is in the fourth batch, has no logarithm.
struct Trap {
  Trap() { x[13].fill(-1); }

  nn::Sequential model{nn::Dense(2, {.kernel_initializer = nn::constant(1)}), Logarithm(), nn::BatchNorm(),
                       nn::Dense(1)};
  Tensor x = counting({24, 2}).to(Device::cpu()) + 1;
  data::Dataset batches = data::from_tensors(x, ones({24, 1}, like(x))).batch(4);
};

NonFiniteError error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const NonFiniteError& error) {
    return error;
  }
  return NonFiniteError("nothing was thrown");
}

TEST(NonFinite, TheStepAndLayerAreNamedAndTheWeightsSpared) {
  const std::vector<nn::TrainerOptions> ways = {{},
                                                {.compile = {Execution::eager}},
                                                {.strategy = mirrored(can_have(2) ? 2 : 1)},
                                                {.memory = {.micro_batches = 2, .split_batch_norm = true}}};
  for (const nn::TrainerOptions& options : ways) {
    set_seed(0);
    const Trap sound;
    nn::Trainer(sound.model, nn::Adam(), nn::mse, options).fit(sound.batches, {.max_steps = 3});
    set_seed(0);
    const Trap trap;
    const nn::Trainer trainer(trap.model, nn::Adam(), nn::mse, options);
    const NonFiniteError error = error_of([&] { trainer.fit(trap.batches); });
    EXPECT_TRUE(contains(error.what(), {"step 4", "a NaN is 1 (Logarithm)"}));
    EXPECT_EQ(error.step(), 4);
    EXPECT_EQ(error.layer(), "1 (Logarithm)");
    EXPECT_EQ(all_weights(trap.model), all_weights(sound.model));

    trap.x[13].fill(1);
    EXPECT_EQ(trainer.fit(trap.batches).timings.at(0).steps, 3);
  }
}

TEST(NonFinite, ACustomStepIsCaughtBeforeItsUpdate) {
  const Trap trap;
  const nn::SGD sgd;
  const auto step = [&](const data::Batch& batch) {
    const Tensor loss = mean(square(trap.model(Tensor(batch.inputs))));
    loss.backward();
    sgd.step(trap.model);
    return Fields(loss);
  };
  EXPECT_ERROR(nn::Trainer(trap.model, {step}).fit(trap.batches), NonFiniteError, "step 4", "1 (Logarithm)");
  for (const double weight : all_weights(trap.model)) EXPECT_TRUE(std::isfinite(weight));
}

TEST(NonFinite, TheBatchTheWeightsOrTheLossMayBeToBlame) {
  const nn::Dense model(1);
  const nn::Trainer trainer(model, nn::SGD(), nn::mse);
  const auto train = [&](double x, double y) {
    trainer.train_on_batch({tensor({x}, {1, 1}), tensor({y}, {1, 1})});
  };
  EXPECT_ERROR(train(1, 1e30), NonFiniteError, "step 1", "in the loss itself");
  EXPECT_ERROR(train(1, NAN), NonFiniteError, "a NaN in its targets");
  EXPECT_ERROR(train(INFINITY, 1), NonFiniteError, "an infinity is Dense", "an infinity in its inputs");
  model.weight().value().detach().fill(NAN);
  EXPECT_ERROR(train(1, 1), NonFiniteError, "whose 'weight' already contained a NaN");
}

TEST(NonFinite, ItCanBeTurnedOffOrUsedInALoop) {
  const Trap trap;
  EXPECT_TRUE(std::isnan(
      nn::Trainer(trap.model, nn::SGD(), nn::mse, {.check_finite = false}).fit(trap.batches)["loss"][0]));

  const Tensor w = tensor({2}, float64).set_requires_grad();
  const nn::SGD sgd({.learning_rate = 1});
  const auto step = compile([&](const Tensor& x) {
    const Tensor loss = sum(w / x);
    nn::check_finite(loss);
    loss.backward();
    sgd.step({w});
  });
  step(tensor({1}, float64));
  EXPECT_ERROR(step(tensor({0}, float64)), NonFiniteError, "NaN or infinite");
  EXPECT_EQ(values(w), Values{1});
  EXPECT_ERROR(nn::check_finite(tensor({1, -INFINITY}, bfloat16)), NonFiniteError, "loss");
  EXPECT_ERROR(nn::check_finite(tensor({1}, int64)), TypeError, "int64");
}

/// Its output is finite at a weight of 0, but not its gradient.
struct RootOfWeight : nn::Module {
  nn::Parameter weight = add_parameter("weight", nn::constant(0));
  nn::BatchNorm norm = add("norm", nn::BatchNorm());
  Tensor forward(const Tensor& x) const override { return sqrt(weight({1})) + 0 * norm(x); }
};

TEST(NonFinite, AGradientTouchesNoWeightStatisticOrCheckpoint) {
  const std::vector<nn::Optimizer> optimizers = {nn::SGD(), nn::Adam({.global_clipnorm = 1}),
                                                 nn::RMSprop({.clipvalue = 1})};
  for (const nn::Optimizer& optimizer : optimizers) {
    const Folder folder;
    const RootOfWeight model;
    const nn::Trainer trainer(model, optimizer, nn::mae);
    EXPECT_ERROR(trainer.fit(counting({4, 1}), ones({4, 1}), {.checkpoints = {.folder = folder.path()}}),
                 NonFiniteError, "step 1", "the gradient of 'weight'", "sqrt");
    EXPECT_EQ(values(model.weight.value()), Values{0});
    EXPECT_EQ(values(model.buffers().at(0).parameter.value()), Values{0});
    EXPECT_EQ(nn::latest_checkpoint(folder.path()), std::nullopt);
  }
}

TEST(NonFinite, ALoopOfOnesOwnRefusesAGradientAndCanGoOn) {
  const Tensor weight = tensor({0, 4});
  weight.set_requires_grad(true);
  const nn::SGD sgd({.learning_rate = 1});
  sum(sqrt(weight)).backward();
  EXPECT_ERROR(sgd.step({weight}), NonFiniteError, "the gradient of tensor 0");
  EXPECT_EQ(values(weight), (Values{0, 4}));
  weight.clear_grad();
  sum(weight).backward();
  sgd.step({weight});
  EXPECT_EQ(values(weight), (Values{-1, 3}));
}

TEST(NonFinite, AStatisticThatOverflowsIsNotKept) {
  const nn::Sequential model{nn::BatchNorm(), nn::Dense(1)};
  const nn::Trainer trainer(model, nn::SGD(), nn::mse);
  EXPECT_ERROR(trainer.fit(tensor({-1e30, 1e30}, {2, 1}), ones({2, 1})), NonFiniteError, "step 1");
  EXPECT_EQ(values(model.buffers().at(1).parameter.value()), Values{1});
}

TEST(NonFinite, AScheduleThatGivesNaNIsNamed) {
  const nn::Dense model(1, {.kernel_initializer = nn::constant(1)});
  const nn::Schedule rate([](const Tensor& step) { return sqrt(step - 1); });
  EXPECT_ERROR(nn::Trainer(model, nn::SGD({.learning_rate = rate}), nn::mse).fit(ones({2, 1}), zeros({2, 1})),
               NonFiniteError, "learning rate");
  EXPECT_EQ(all_weights(model), (Values{1, 0}));
}

TEST(NonFinite, AnEpsilonOfZeroSparesAWeightWithoutGradient) {
  const Tensor weight = tensor({1, 1});
  weight.set_requires_grad(true);
  sum(weight * tensor({0, 1})).backward();
  nn::Adam({.learning_rate = 0.5, .epsilon = 0}).step({weight});
  EXPECT_TRUE(near(values(weight), {1, 0.5}, 1e-5));
}

TEST(NonFinite, AGradientOfLargeFactorsFailsOnlyIfItOverflows) {
  const auto step = [](double input, double target) {
    const nn::Dense model(256, {.use_bias = false, .kernel_initializer = nn::constant(0)});
    nn::Trainer(model, nn::SGD(), nn::mse).train_on_batch({full({2, 256}, input), full({2, 256}, target)});
  };
  step(1e30, 1e-20);
  EXPECT_ERROR(step(1e30, 1e15), NonFiniteError, "the gradient of 'weight'");
}

TEST(NonFinite, ALargeGradientIsNamedButNotBeforeTheLoss) {
  const nn::Sequential model{nn::Dense(256, {.kernel_initializer = nn::constant(0)}),
                             nn::Lambda([](const Tensor& x) { return sqrt(x); }), nn::Dense(256)};
  const nn::Trainer trainer(model, nn::SGD(), nn::mse);
  EXPECT_ERROR(trainer.train_on_batch({ones({2, 256}), ones({2, 256})}), NonFiniteError,
               "the gradient of '0.");
  EXPECT_ERROR(trainer.train_on_batch({ones({2, 256}), full({2, 256}, NAN)}), NonFiniteError,
               "the loss of step 1");
  EXPECT_EQ(values(sum(abs(model.parameters().at(0).parameter.value()))), Values{0});
}

TEST(NonFinite, ABadBatchInALoopOfOnesOwnMovesNoStatistic) {
  const nn::BatchNorm norm;
  const nn::Training training;
  for (const std::int64_t samples : {1, 2}) {
    EXPECT_ERROR(norm(full({samples, 1}, NAN)), NonFiniteError, "running_");
    EXPECT_EQ(all_weights(norm), (Values{1, 0, 0, 1}));
  }
}

TEST(NonFinite, AValidationLossIsCheckedToo) {
  const nn::Trainer trainer(nn::Dense(1), nn::SGD(), nn::mse);
  EXPECT_ERROR(trainer.fit(tensor({1, NAN}, {2, 1}), ones({2, 1}), {.validation_split = 0.5}), NonFiniteError,
               "validation loss");
}

}  // namespace
}  // namespace tare::test
