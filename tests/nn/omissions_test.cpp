// A part of a model that would not be trained, saved or counted is an error.
#include "support/models.h"

namespace tare::test {
namespace {

void fit_briefly(const nn::Layer& model, const nn::Loss& loss = nn::mse,
                 const nn::TrainerOptions& options = {}) {
  nn::Trainer(model, nn::SGD(), loss, options).fit(counting({4, 2}), ones({4, 2}));
}

void take_own_step(const nn::Module& model) {
  sum(model(counting({3, 2}))).backward();
  nn::SGD().step(model);
}

struct WithPlainTensor : nn::Module {
  WithPlainTensor() { gain.set_requires_grad(true); }
  nn::Dense dense = add("dense", nn::Dense(2));
  Tensor gain = ones({2});
  Tensor forward(const Tensor& x) const override { return gain * dense(x); }
};

TEST(Omissions, ATensorThatIsNoParameter) {
  for (const Execution execution : {Execution::recorded, Execution::eager}) {
    EXPECT_ERROR(fit_briefly(WithPlainTensor(), nn::mse, {.compile = {execution}}), ValueError, "float32 [2]",
                 "no optimizer updates", "add_parameter()");
  }
  const WithPlainTensor model;
  EXPECT_ERROR(for (int step = 0; step < 2; ++step) take_own_step(model), ValueError, "no optimizer updates");
}

TEST(Omissions, ATensorMayHaveAnOptimizerOfItsOwn) {
  const WithPlainTensor model;
  for (int step = 0; step < 3; ++step) {
    take_own_step(model);
    nn::SGD().step({model.gain});
  }
  EXPECT_NE(values(model.gain), (Values{1, 1}));
}

TEST(Omissions, ALayerThatOnlyTheLossCalls) {
  const nn::Dense head(2);
  const nn::Loss loss([=](const Tensor& x, const Tensor& y) { return nn::mse(head(x), y); });
  EXPECT_ERROR(fit_briefly(nn::Dense(2), loss), ValueError, "Dense", "no optimizer updates");
  head.freeze();
  fit_briefly(nn::Dense(2), loss);
}

struct WithStrayNorm : nn::Module {
  explicit WithStrayNorm(bool has_weights) : norm({.center = has_weights, .scale = has_weights}) {}
  nn::Dense dense = add("dense", nn::Dense(2));
  nn::BatchNorm norm;
  Tensor forward(const Tensor& x) const override { return dense(norm(x)); }
};

TEST(Omissions, ABatchNormThatIsNotRegistered) {
  for (const bool has_weights : {true, false}) {
    EXPECT_ERROR(fit_briefly(WithStrayNorm(has_weights)), ValueError, "not part of the model", "add(name");
    EXPECT_ERROR(nn::predict(WithStrayNorm(has_weights), ones({2, 2})), ValueError, "would not be saved");
    const NoGrad no_grad;
    const nn::Training training;
    EXPECT_ERROR(WithStrayNorm{has_weights}(counting({2, 2})), ValueError, "would not be saved");
  }
}

TEST(Omissions, ACustomStepThatDropsAPenalty) {
  const auto weight_after = [](bool adds_penalties) {
    const nn::Dense model(
        1, {.use_bias = false, .kernel_initializer = nn::constant(2), .kernel_regularizer = nn::l2(0.5)});
    const nn::SGD sgd({.learning_rate = 0.25});
    const auto train = [=](const data::Batch& batch) {
      Tensor loss = nn::mse.mean(model(Tensor(batch.inputs)), Tensor(batch.targets));
      for (const Tensor& penalty : adds_penalties ? model.penalties() : Tensors()) loss = loss + penalty;
      loss.backward();
      sgd.step(model);
      return Fields{{"loss", loss}};
    };
    nn::Trainer(model, {.train = train, .optimizers = {sgd}}).fit(zeros({1, 1}), zeros({1, 1}));
    return all_weights(model);
  };
  EXPECT_EQ(weight_after(true), Values{1.5});
  EXPECT_ERROR(weight_after(false), ValueError, "'weight' has a regulariser", "model.penalties()");
}

TEST(Omissions, ALoopThatDropsAnAddedLoss) {
  const nn::Sequential model{nn::Dense(2), nn::Lambda([](const Tensor& x) {
                               nn::add_loss(mean(x * x));
                               return x;
                             })};
  EXPECT_ERROR(take_own_step(model), ValueError, "add_loss()", "nn::AddedLosses");
}

TEST(Omissions, ALoopThatForgetsTraining) {
  for (const nn::Layer& layer : {nn::Layer(nn::BatchNorm()), nn::Layer(nn::Dropout(0.5))}) {
    const nn::Sequential model{nn::Dense(2), layer};
    model(ones({3, 2}));  // A look at the outputs before the loop is no mistake.
    for (const bool mode : {true, false}) {
      const nn::Training training(mode);
      take_own_step(model);
    }
    const Values before = all_weights(model);
    EXPECT_ERROR(take_own_step(model), ValueError, "1 (", "nn::Training training;");
    EXPECT_EQ(all_weights(model), before);
    layer->freeze();
    take_own_step(model);
    EXPECT_NE(all_weights(model), before);
  }
}

TEST(Omissions, AModelThatNoOptimizerStepsUnlessOneIsStillToStep) {
  const auto train = [](bool has_second_optimizer) {
    const nn::Sequential body{nn::Dense(2)}, head{nn::Dense(1)};
    const nn::SGD often;
    const auto seldom = has_second_optimizer ? std::optional(nn::SGD()) : std::nullopt;
    for (int step = 0; step < 10; ++step) {
      sum(head(body(ones({1, 2})))).backward();
      often.step(head);
      if (seldom && step % 5 == 4) seldom->step(body);
    }
  };
  train(true);
  EXPECT_ERROR(train(false), ValueError, "no optimizer updates");
}

TEST(Omissions, AStepOnAnInputLeavesTheLayersOutOfIt) {
  const nn::Sequential model{nn::Dense(2), nn::BatchNorm(), nn::Dropout(0.5)};
  const Tensor input = ones({1, 2}).set_requires_grad();
  sum(model(input)).backward();
  nn::SGD().step({input});
  EXPECT_NE(values(input), (Values{1, 1}));
}

TEST(Omissions, ATeacherWhoseStatisticsWouldMove) {
  const nn::Sequential teacher{nn::Dense(2), nn::BatchNorm()};
  const nn::Loss imitate([=](const Tensor& x, const Tensor& y) {
    const auto wanted = [&] {
      const NoGrad no_grad;
      return teacher(y);
    };
    return nn::mse(x, wanted());
  });
  EXPECT_ERROR(fit_briefly(nn::Dense(2), imitate), ValueError, "1 (BatchNorm)",
               "freeze the model that it belongs to");
  teacher.freeze();
  fit_briefly(nn::Dense(2), imitate);
}

}  // namespace
}  // namespace tare::test
