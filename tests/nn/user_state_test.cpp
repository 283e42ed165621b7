// The C++ state of a user's model or loss acts in a Trainer as it does in eager code.
#include "support/log.h"
#include "support/models.h"

namespace tare::test {
namespace {

nn::Dense unit_weight() { return nn::Dense(1, {.use_bias = false, .kernel_initializer = nn::constant(1)}); }

struct Tempered : nn::Module {
  double temperature = 1;
  Tensor forward(const Tensor& x) const override { return x / temperature; }
};

/// Adds the number of its calls so far to its input.
struct Counter : nn::Module {
  nn::Dense dense = add("dense", unit_weight());
  mutable int calls = 0;
  Tensor forward(const Tensor& x) const override { return dense(x) + calls++; }
};

TEST(UserState, AWeightThatACallbackAnnealsIsCompiledTwice) {
  double beta = 1;
  const nn::Loss loss = [&](const Tensor& guess, const Tensor& /*target*/) { return beta * guess; };
  const nn::Trainer trainer(unit_weight(), nn::SGD({.learning_rate = 0}), loss);
  const nn::Callback halve{.on_epoch_end = [&](auto&&...) { beta /= 2; }};
  const nn::History history = trainer.fit(ones({4, 1}), ones({4, 1}), {.epochs = 5, .callbacks = {halve}});
  EXPECT_EQ(history["loss"], (Values{1, 0.5, 0.25, 0.125, 0.0625}));
  EXPECT_EQ(trainer.recordings().size(), 1);
}

TEST(UserState, ACounterAdvancesOnceForEachStepWithOrWithoutALimit) {
  for (const memory::Limit limit : {memory::Limit(), memory::Limit(8_GiB)}) {
    memory::set_limit(limit);
    const Counter model;
    int through_a_lambda = 0;
    const nn::Sequential outer{model, nn::Lambda([&](const Tensor& x) { return ++through_a_lambda, x; })};
    const nn::Trainer trainer(outer, nn::SGD({.learning_rate = 0}), nn::mae);
    EXPECT_EQ(trainer.fit(ones({2, 1}), zeros({2, 1}), {.epochs = 4})["loss"], (Values{1, 2, 3, 4}));
    EXPECT_EQ(through_a_lambda, 4);
    trainer.plan({placeholder({8, 1}), placeholder({8, 1})});
    EXPECT_EQ(model.calls, 4) << "a plan works on a copy";
  }
}

TEST(UserState, FlagsAreSeenInActivationsRegularisersSchedulesAndMetrics) {
  double in_activation = 1, in_regulariser = 0, rate = 0, in_metric = 1;
  const auto step_with = [&](const nn::DenseOptions& options, const nn::LearningRate& schedule,
                             const std::vector<nn::OutputMetric>& metrics, double& changed,
                             const char* score) {
    const nn::Trainer trainer(nn::Dense(1, options), nn::SGD({.learning_rate = schedule}), nn::mae,
                              {.metrics = metrics});
    const data::Batch batch{ones({1, 1}), zeros({1, 1})};
    for (int i = 0; i < 2; ++i) trainer.train_on_batch(batch);
    changed += 0.5;
    trainer.train_on_batch(batch);
    return trainer.train_on_batch(batch)[score];
  };
  const nn::DenseOptions plain{.use_bias = false, .kernel_initializer = nn::constant(1)};
  nn::DenseOptions activated = plain, regularised = plain;
  activated.activation = [&](const Tensor& x) { return x * in_activation; };
  regularised.kernel_regularizer = [&](const Tensor& w) { return sum(w) * in_regulariser; };
  const nn::Metric metric("scaled",
                          [&](const Tensor& guess, const Tensor& /*target*/) { return guess * in_metric; });
  EXPECT_EQ(step_with(activated, 0, {}, in_activation, "loss"), 1.5);
  EXPECT_EQ(step_with(regularised, 0, {}, in_regulariser, "loss"), 1.5);
  EXPECT_EQ(step_with(plain, [&](const Tensor& step) { return step * 0 + rate; }, {}, rate, "loss"), 0.5);
  EXPECT_EQ(step_with(plain, 0, {metric}, in_metric, "scaled"), 1.5);
}

TEST(UserState, AGradientOfYourOwnSeesItsCurrentFactor) {
  double strength = 0;
  const nn::Lambda reversal([&](const Tensor& x) {
    const Tensor y = x.detach().clone();
    attach_gradient("reversal", {&x, 1}, {&y, 1},
                    [&](const Tensors& g) { return Tensors{-strength * g[0]}; });
    return y;
  });
  const nn::Sequential model{unit_weight(), reversal};
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1}), nn::mae);
  for (; strength < 4; ++strength) trainer.train_on_batch({ones({1, 1}), zeros({1, 1})});
  EXPECT_EQ(all_weights(model), Values{1 + 0 + 1 + 2 + 3});
}

TEST(UserState, ADetachOrAStoredTensorThatComesAndGoesIsSeen) {
  bool detaches = false, stores = false;
  Tensor stored;
  const nn::Lambda gate([&](const Tensor& x) {
    const Tensor doubled = x + x;
    if (stores) stored = doubled.detach();
    return (detaches ? doubled.detach() : doubled) + x;
  });
  const nn::Sequential model{unit_weight(), gate};
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1}),
                            [](const Tensor& guess, const Tensor&) { return guess; });
  double weight = 1;
  for (int step = 0; step < 16; ++step) {
    detaches = step % 4 == 3;
    stores = step % 5 == 2;
    trainer.train_on_batch({ones({1, 1}), ones({1, 1})});
    if (stores) {
      EXPECT_EQ(stored.item<double>(), 2 * weight);
    }
    weight -= detaches ? 1 : 3;
    ASSERT_EQ(all_weights(model), Values{weight}) << step;
  }
}

TEST(UserState, AMemberThatChangesLaterReachesTrainersAndSequentials) {
  for (const Execution execution : {Execution::eager, Execution::recorded}) {
    Tempered model;
    const nn::Sequential listed{model};
    nn::Sequential added;
    added.add(model);
    const nn::Trainer trainer(model, nn::SGD(), nn::mse, {.compile = {execution}}),
        nested(listed, nn::SGD(), nn::mse);
    const Tensor x = full({1, 1}, 8);
    for (const double temperature : {1, 4, 2}) {
      model.temperature = temperature;
      for (const Tensor& y : {trainer.predict(x), nested.predict(x), listed(x), added(x)})
        EXPECT_EQ(y.item<double>(), 8 / temperature);
    }
  }
}

TEST(UserState, ALayerFollowsAMoveAndOutlivesItsModule) {
  std::vector<Tempered> models(1);
  const nn::Layer layer = models[0];
  models.resize(100);
  models[0].temperature = 2;
  EXPECT_EQ(layer(full({}, 8)).item<int>(), 4);
  models[0].temperature = 4;
  models[0] = Tempered();
  EXPECT_EQ(layer(full({}, 8)).item<int>(), 2) << "the variable now holds another module";

  const nn::Layer second = models[1];
  models[1].temperature = 8;
  second(ones({}));
  models.clear();
  EXPECT_EQ(second(full({}, 8)).item<int>(), 1);
}

struct Stateful : nn::Module {
  nn::LSTM lstm = add("lstm", nn::LSTM(4, {.dtype = float64}));
  nn::Dense head = add("head", nn::Dense(1, {.dtype = float64}));
  mutable Tensor state;

  Tensor forward(const Tensor& x) const override {
    const nn::RecurrentResult result = lstm.run(x, state);
    state = result.state.detach();
    return head(result.sequence);
  }
};

TEST(UserState, ARecurrentStateInAMemberIsCarriedUnderACapToo) {
  const auto losses = [](Execution execution, const memory::Limit& limit) {
    set_seed(0);
    memory::set_limit(limit);
    const Tensor x = host_normal({12, 3, 2}), y = host_normal({12, 3, 1});
    const nn::Trainer trainer(Stateful(), nn::Adam(), nn::mse, {.compile = {execution}});
    return trainer.fit(x, y, {.epochs = 3, .batch_size = 4, .shuffle = false})["loss"];
  };
  const Values eager = losses(Execution::eager, memory::unlimited);
  EXPECT_TRUE(near(losses(Execution::recorded, memory::unlimited), eager, rounding));
  EXPECT_TRUE(near(losses(Execution::recorded, 8_GiB), eager, rounding));
}

TEST(UserState, AStepThatMustBeFittedStillRunsItsCodeOnce) {
  int calls = 0;
  nn::Sequential model{nn::Lambda([&](const Tensor& x) { return ++calls, x; })};
  for (int i = 0; i < 16; ++i) model.add(nn::Dense(4, {.activation = nn::tanh}));
  const nn::TrainerOptions options{.memory = {.micro_batches = 1}};
  const nn::Trainer trainer(model, nn::SGD(), nn::mse, options);
  const data::Batch batch{placeholder({1 << 16, 4}), placeholder({1 << 16, 4})};
  const Bytes plain = nn::Trainer(model, nn::SGD(), nn::mse, options).plan(batch).predicted_bytes;
  const data::Batch real{host_normal({1 << 16, 4}, float32), host_normal({1 << 16, 4}, float32)};
  memory::release_cache();
  memory::set_limit(memory::stats().reserved + Bytes(plain.count() * 4 / 5));
  calls = 0;
  set_verbosity(LogLevel::info);
  const Log log;
  for (int step = 0; step < 3; ++step) trainer.train_on_batch(real);
  EXPECT_EQ(calls, 3);
  ASSERT_FALSE(log.lines.empty());
  EXPECT_TRUE(contains(log.lines[0], {"recomput"}));
}

TEST(UserState, AMemberCountsEachStepOnceWhenMicroBatchesAreChosen) {
  struct Annealed : nn::Module {
    Tensor forward(const Tensor& x) const override { return head(tanh(wide(x)) / ++calls); }
    nn::Dense wide = add("wide", nn::Dense(512)), head = add("head", nn::Dense(1));
    mutable int calls = 0;
  };
  const auto train = [](Bytes limit) {
    set_seed(0);
    const Annealed model;
    const nn::Trainer trainer(model, nn::SGD(), nn::mse, {.memory = {.budget = memory::Budget(limit)}});
    const data::Batch batch{host_normal({1024, 2}, float32), host_normal({1024, 1}, float32)};
    for (int step = 0; step < 3; ++step) trainer.train_on_batch(batch);
    EXPECT_EQ(model.calls, 3);
    return all_weights(model);
  };
  const Bytes less_than_one_activation = default_device().is_cpu() ? 1_MiB : 1900_KiB;
  EXPECT_TRUE(near(train(less_than_one_activation), train(1_GiB), 1e-5));
}

TEST(UserState, ALossMayReadWhatForwardLeftInTheModel) {
  struct WithPenalty : nn::Module {
    nn::Dense dense = add("dense", unit_weight());
    mutable Tensor penalty;
    Tensor forward(const Tensor& x) const override {
      penalty = square(dense(x));
      return dense(x);
    }
  };
  const WithPenalty model;
  const nn::Loss loss = [&](const Tensor& guess, const Tensor& /*target*/) { return guess + model.penalty; };
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.25}), loss);
  const data::Batch batch{ones({1, 1}), ones({1, 1})};
  EXPECT_GT(trainer.plan(batch).predicted_bytes, 0_B);
  EXPECT_EQ(trainer.train_on_batch(batch)["loss"], 2);
  EXPECT_EQ(trainer.train_on_batch(batch)["loss"], 0.25 + 0.0625);
  const nn::Trainer in_parts(model, nn::SGD(), loss, {.memory = {.micro_batches = 2}});
  const Tensor x = tensor({0, 4, 8, 16}, {4, 1});
  EXPECT_EQ(in_parts.evaluate(x, x)["loss"], mean(model.dense(x) + square(model.dense(x))).item<double>());
}

}  // namespace
}  // namespace tare::test
