#include <cmath>

#include "support/files.h"
#include "support/replicas.h"
#include "support/simulated.h"

namespace tare::test {
namespace {

using PrecisionPolicy::mixed_bfloat16;
using PrecisionPolicy::mixed_float16;

constexpr std::pair<PrecisionPolicy, DType> mixed[] = {{mixed_bfloat16, bfloat16}, {mixed_float16, float16}};

double unit_of(DType half) { return half == bfloat16 ? 0x1p-8 : 0x1p-11; }

double length_of_difference(const Values& a, const Values& b) {
  double squares = 0;
  for (std::size_t i = 0; i < a.size(); ++i) squares += (a[i] - b[i]) * (a[i] - b[i]);
  return std::sqrt(squares);
}

TEST(Precision, ProductsRoundTheirOperandsAndGradientsComeBackWide) {
  for (const auto& [policy, half] : mixed) {
    const Tensor w = tensor({1 + 0x1p-13}, {1, 1}).set_requires_grad();
    Tensor y;
    {
      const PrecisionScope scope(policy);
      y = matmul(tensor({3}, {1, 1}), w);
      EXPECT_EQ((y + w).dtype(), float32);
      EXPECT_EQ(matmul(w.to(float64), w.to(float64)).dtype(), float64);
    }
    EXPECT_EQ(y.dtype(), half);
    EXPECT_EQ(values(y), Values{3});
    EXPECT_ERROR(y + w, TypeError, "float32");
    sum(y).backward();
    EXPECT_EQ(w.grad().dtype(), float32);
    EXPECT_EQ(values(w.grad()), Values{3});
  }
}

TEST(Precision, ARecordingIsForOnePolicy) {
  const auto square = compile([](const Tensor& x) { return matmul(x, x); });
  EXPECT_EQ(square(ones({2, 2})).dtype(), float32);
  const PrecisionScope scope(mixed_bfloat16);
  EXPECT_EQ(square(ones({2, 2})).dtype(), bfloat16);
}

TEST(Precision, ProbabilitiesLossesAndMetricsAreWide) {
  for (const auto& [policy, half] : mixed) {
    const PrecisionScope scope(policy);
    const Tensor logits = tensor({10, -10}, {1, 2}, half), targets = tensor({1 + 0x1p-14, 0}, {1, 2});
    EXPECT_TRUE(
        near(values(nn::sigmoid(logits)), {1 / (1 + std::exp(-10)), 1 / (1 + std::exp(10))}, 0x1p-22));
    EXPECT_NEAR(values(nn::softmax(logits))[1] / std::exp(-20), 1, 0x1p-20);
    EXPECT_EQ(nn::mae.mean(logits, targets).item<double>(), 9.5 - 0x1p-15);
    EXPECT_EQ(nn::Metric(nn::mae)(logits, targets), 9.5 - 0x1p-15);
    EXPECT_ERROR(nn::cross_entropy(softmax(logits), Tensor::from({0}).to(logits.device())), ValueError,
                 "output of softmax");
  }
}

TEST(Precision, ACompoundAssignmentKeepsItsType) {
  const PrecisionScope scope(mixed_bfloat16);
  const Tensor x = tensor({3}, {1, 1}).set_requires_grad();
  const Tensor narrow = matmul(x, x), wide = x.detach().clone();
  narrow += x;
  wide += narrow.detach();
  EXPECT_EQ(narrow.dtype(), bfloat16);
  EXPECT_EQ(values(wide), Values{15});
  sum(narrow).backward();
  EXPECT_EQ(values(x.grad()), Values{7});
}

TEST(Precision, AStepCanStillBeCutIntoTiles) {
  if (is_simulated()) GTEST_SKIP() << "A simulated GPU is slow.";
  const auto trained = [](bool is_fitted) {
    set_seed(1);
    nn::Sequential model;
    for (int i = 0; i < 3; ++i)
      model.add(nn::Conv2D(8, 3, {.use_bias = false})).add(nn::BatchNorm()).add(nn::relu);
    const memory::Budget budget(is_fitted ? 1_B : 1_GiB);
    const nn::Trainer trainer(
        model.add(nn::GlobalAveragePool()), nn::SGD(), nn::cross_entropy,
        {.memory = {.budget = budget, .micro_batches = 1}, .precision = mixed_bfloat16});
    const data::Batch batch{host_normal({16, 32, 32, 4}, float32), host_labels({16}, 8)};
    if (is_fitted) budget.set_limit(trainer.plan(batch).required_bytes);
    trainer.train_on_batch(batch);
    EXPECT_EQ(bool(contains(trainer.recordings().at(0).text,
                            {"bfloat16[8, 3, 3, 8] = conv2d_filter_gradient(", "bfloat16[4, 28, 28, 8]"})),
              is_fitted);
    return all_weights(model);
  };
  EXPECT_TRUE(near(trained(true), trained(false), 0.01 * unit_of(bfloat16))) << "the learning rate is 0.01";
}

struct Network {
  std::string name;
  std::function<nn::Sequential()> make;
  std::function<Tensor()> inputs;
};

std::vector<Network> networks() {
  const auto words = [] { return with_lengths(host_labels({4, 5}, 7), Tensor::from({5, 2, 4, 1})); };
  return {{"images",
           [] {
             return nn::Sequential{nn::Conv2D(8, 3, {.use_bias = false}),
                                   nn::BatchNorm(),
                                   nn::tanh,
                                   nn::Conv2DTranspose(2, 2),
                                   nn::AveragePool2D(2),
                                   nn::Flatten(),
                                   nn::Dropout(0.25),
                                   nn::Dense(3)};
           },
           [] { return host_normal({4, 6, 6, 2}, float32); }},
          {"recurrences",
           [] {
             return nn::Sequential{nn::Embedding(7, 4, {.embeddings_initializer = nn::normal(0, 1)}),
                                   nn::GRU(4, {.bidirectional = true, .return_sequences = true}),
                                   nn::LSTM(8, {.num_layers = 2}), nn::Dense(3)};
           },
           words},
          {"attention",
           [] {
             return nn::Sequential{nn::Embedding(7, 8, {.embeddings_initializer = nn::normal(0, 1)}),
                                   nn::MultiHeadAttention(2, 4),
                                   nn::LayerNorm(),
                                   nn::Dense(4),
                                   nn::PReLU(),
                                   nn::Attention(),
                                   nn::GlobalAveragePool(),
                                   nn::Dense(3)};
           },
           words}};
}

/// The weights before and after one step.
std::pair<Values, Values> step_of(const Network& network, const nn::TrainerOptions& options) {
  set_seed(3);
  const nn::Sequential model = network.make();
  const data::Batch batch{network.inputs(), host_labels({4}, 3)};
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1}), nn::cross_entropy, options);
  EXPECT_EQ(Tensor(trainer.predict(Tensor(batch.inputs))).dtype(), float32);
  const Values before = all_weights(model);
  trainer.train_on_batch(batch);
  for (const nn::NamedParameter& named : model.parameters())
    EXPECT_EQ(named.parameter.value().dtype(), float32);
  return {before, all_weights(model)};
}

TEST(Precision, AStepIsThatOfFloat32ToAFewRoundings) {
  for (const Network& network : networks()) {
    const auto [before, after] = step_of(network, {.precision = PrecisionPolicy::full});
    const double step = length_of_difference(before, after);
    const auto error_of = [&, after = after](const nn::TrainerOptions& options) {
      return length_of_difference(step_of(network, options).second, after) / step;
    };
    for (const PrecisionPolicy policy : {PrecisionPolicy::automatic, PrecisionPolicy::tf32})
      EXPECT_LT(error_of({.precision = policy}), 8 * unit_of(float16)) << network.name;
    for (const auto& [policy, half] : mixed) {
      SCOPED_TRACE(network.name + " " + to_string(policy));
      for (nn::TrainerOptions options : {nn::TrainerOptions{},
                                         {.compile = {Execution::eager}},
                                         {.strategy = mirrored(can_have(2) ? 2 : 1)}}) {
        options.precision = policy;
        options.loss_scale.initial_scale = 256;
        const double error = error_of(options);
        EXPECT_LT(error, 8 * unit_of(half));
        EXPECT_GT(error, unit_of(half) / 64) << "it did not use the narrow type";
      }
    }
  }
}

TEST(Precision, ThePlanShrinksAndStaysExact) {
  const data::Batch batch{host_normal({2048, 4}, float32), host_labels({2048}, 3)};
  std::size_t wide = 0;
  for (const PrecisionPolicy policy : {PrecisionPolicy::full, mixed_bfloat16, mixed_float16}) {
    nn::Sequential model;
    for (int i = 0; i < 12; ++i) model.add(nn::Dense(16, {.activation = nn::relu}));
    const memory::Budget budget(64_MiB);
    const nn::Trainer trainer(model.add(nn::Dense(3)), nn::Adam(), nn::cross_entropy,
                              {.memory = {.budget = budget}, .precision = policy});
    const Bytes predicted = trainer.plan(batch).required_bytes;
    trainer.train_on_batch(batch);
    EXPECT_EQ(budget.stats().peak, predicted) << to_string(policy);
    if (policy == PrecisionPolicy::full) wide = predicted.count();
    EXPECT_LE(predicted.count(), policy == PrecisionPolicy::full ? wide : wide * 4 / 5);
  }
}

TEST(Precision, ChunksOfLogitsAddUpInFloat32) {
  if (is_simulated()) GTEST_SKIP() << "A simulated GPU is slow.";
  const auto trained = [](Execution execution) {
    set_seed(1);
    const nn::Dense model(8192);
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1}), nn::cross_entropy,
                              {.compile = {execution}, .precision = mixed_bfloat16});
    const std::int64_t rows = default_device().is_cpu() ? 1500 : 15'000;  // A GPU's chunks have more rows.
    const data::Batch batch{host_normal({rows, 2}, float32), host_labels({rows}, 4)};
    trainer.train_on_batch(batch);
    if (execution == Execution::recorded) {
      EXPECT_LT(trainer.recordings().at(0).arena_bytes, Bytes(rows * 8192 * 2));
    }
    return all_weights(model);
  };
  EXPECT_TRUE(near(trained(Execution::recorded), trained(Execution::eager), unit_of(bfloat16)));
}

/// y = w x, from w = 1 and with a target of 0. The gradient of y is 2 x.
struct Scaling : testing::Test {
  nn::Dense model{1, {.use_bias = false, .kernel_initializer = nn::constant(1)}};

  nn::Trainer trainer(const nn::Optimizer& optimizer, nn::LossScaleOptions scale, int replicas = 1) const {
    return {model,
            optimizer,
            nn::mse,
            {.strategy = replicas > 1 ? mirrored(replicas) : nn::Strategy(),
             .precision = mixed_float16,
             .loss_scale = scale}};
  }
  static data::Batch batch(const Values& x) {
    const Tensor inputs = tensor(x, {std::ssize(x), 1}).to(Device::cpu());
    return {inputs, inputs * 0};
  }
  static Values state_of(const nn::Trainer& trainer) {
    const auto [scale, steps, skipped] = trainer.loss_scale();
    return {scale, static_cast<double>(steps), static_cast<double>(skipped)};
  }
};

TEST_F(Scaling, KeepsAGradientThatFloat16WouldLose) {
  // The weight's gradient is 2 x x = 2^-27.
  trainer(nn::SGD({.learning_rate = 0x1p26}), {.initial_scale = 1}).train_on_batch(batch({0x1p-14}));
  EXPECT_EQ(all_weights(model), Values{1});
  trainer(nn::SGD({.learning_rate = 0x1p26}), {}).train_on_batch(batch({0x1p-14}));
  EXPECT_EQ(all_weights(model), Values{0.5});
}

TEST_F(Scaling, AnOverflowSkipsTheWholeUpdateAndHalvesTheScale) {
  const nn::Trainer own = trainer(nn::Adam({.learning_rate = 0.25}), {.initial_scale = 65536});
  for (const double scale : {32768, 16384}) {
    EXPECT_EQ(own.train_on_batch(batch({1}))["loss"], 1);
    EXPECT_EQ(own.loss_scale().scale, scale);
    EXPECT_EQ(all_weights(model), Values{1});
  }
  own.train_on_batch(batch({1}));
  EXPECT_EQ(state_of(own), (Values{16384, 1, 2}));
  EXPECT_TRUE(near(all_weights(model), {0.75}, 1e-6)) << "Adam's first step is its learning rate";
}

TEST_F(Scaling, GrowsAfterARunOfGoodStepsAndSurvivesARelease) {
  const nn::Trainer own = trainer(nn::SGD(), {.initial_scale = 4, .dynamic_growth_steps = 2});
  for (const Values& expected : {Values{4, 1, 0}, {8, 0, 0}, {8, 1, 0}, {16, 0, 0}}) {
    own.train_on_batch(batch({1}));
    own.release();
    EXPECT_EQ(state_of(own), expected);
  }
}

TEST_F(Scaling, AnOverflowOnOneReplicaSkipsOnAll) {
  NEEDS_REPLICAS(2);
  const nn::Trainer own = trainer(nn::SGD(), {.initial_scale = 1024}, 2);
  own.train_on_batch(batch({1, 100}));
  EXPECT_EQ(state_of(own), (Values{512, 0, 1}));
  EXPECT_EQ(all_weights(model), Values{1});
}

TEST_F(Scaling, ClippingSeesTheTrueGradient) {
  trainer(nn::SGD({.learning_rate = 0.125, .global_clipnorm = 4}), {.initial_scale = 1024})
      .train_on_batch(batch({1}));
  EXPECT_EQ(all_weights(model), Values{0.75});
}

TEST_F(Scaling, GoesOnFromACheckpoint) {
  const Folder folder;
  const data::Batch all = batch({1, 1, 1});
  const auto samples = data::from_tensors(all.inputs, all.targets).batch(1);
  const nn::LossScaleOptions scale{.initial_scale = 65536};
  trainer(nn::SGD(), scale).fit(samples, {.checkpoints = {folder.path()}});
  const nn::Trainer later = trainer(nn::SGD(), scale);
  later.fit(samples, {.epochs = 2, .checkpoints = {folder.path()}});
  EXPECT_EQ(state_of(later), (Values{16384, 4, 2}));
}

TEST_F(Scaling, ACustomStepSeesTrueGradients) {
  const nn::SGD sgd({.learning_rate = 0x1p-6});
  const auto train = [&](const data::Batch& samples) {
    const Tensor x = Tensor(samples.inputs).detach().set_requires_grad();
    const Tensor moved = x.detach() + grad(sum(model(x) * 1024), {x})[0].detach() / 1024;
    const Tensor loss = nn::mse.mean(model(moved), samples.targets);
    loss.backward();
    sgd.step(model);
    return Fields{{"loss", loss.detach()}};
  };
  const nn::Trainer own(model, nn::CustomSteps{.train = train, .optimizers = {sgd}},
                        {.precision = mixed_float16, .loss_scale = {1024}});
  EXPECT_EQ(own.train_on_batch(batch({1}))["loss"], 4);
  EXPECT_EQ(all_weights(model), Values{1 - 8 * 0x1p-6});
}

TEST_F(Scaling, RefusesBadOptions) {
  EXPECT_ERROR(trainer(nn::SGD(), {.initial_scale = 0}), ValueError, "initial_scale");
  EXPECT_ERROR(trainer(nn::SGD(), {.dynamic_growth_steps = 0}), ValueError, "dynamic_growth_steps");
}

}  // namespace
}  // namespace tare::test
