#include <cmath>

#include "runs/support.h"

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
  EXPECT_ERROR(train(1, 1), NonFiniteError, "whose 'weight' had a NaN already");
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

}  // namespace
}  // namespace tare::test
