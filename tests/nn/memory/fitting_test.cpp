// Each way of saving memory gives the same weights and scores as an unmodified step.
#include "support/memory.h"

namespace tare::test {
namespace {

using nn::Use;

struct Task {
  nn::Layer model;
  data::Batch batch;
  nn::Loss loss = nn::cross_entropy;
};

struct Trained {
  Values weights, scores, predictions;
  nn::Plan plan;
};

Trained train(const std::function<Task()>& make, const nn::MemoryOptions& memory, int replicas = 1) {
  set_seed(1);
  const Task task = make();
  const nn::Trainer trainer(task.model, nn::SGD({.learning_rate = 0.05, .momentum = 0.9}), task.loss,
                            {.strategy = mirrored(replicas), .memory = memory});
  const data::Dataset data =
      data::from_tensors(task.batch.inputs, task.batch.targets, task.batch.weights).batch(12);
  const nn::Plan plan = trainer.plan(data, {.validation_data = data});
  const Values scores = all_scores(trainer.fit(data, {.epochs = 2, .validation_data = data}));
  return {all_weights(*task.model), scores, values(trainer.predict(task.batch.inputs)), plan};
}

nn::Fitting expect_same(const std::function<Task()>& make, const nn::MemoryOptions& memory, double tolerance,
                        int replicas = 1) {
  const Trained plain = train(make, {}, replicas), fitted = train(make, memory, replicas);
  EXPECT_TRUE(near(fitted.weights, plain.weights, tolerance));
  EXPECT_TRUE(near(fitted.scores, plain.scores, tolerance));
  EXPECT_TRUE(near(fitted.predictions, plain.predictions, tolerance));
  return fitted.plan.devices[0].training.fitting;
}

struct Residual : nn::Module {
  nn::Sequential inner =
      add("inner", nn::Sequential{wide_conv(4), nn::BatchNorm({.dtype = float64}), nn::Dropout(0.2)});
  Tensor forward(const Tensor& x) const override { return x + slice(concat({inner(x), x}, -1), -1, {2, 6}); }
};

Task with_batch_norm() {
  return {nn::Sequential{wide_conv(4), Residual(), Residual(), Residual(), nn::MaxPool2D(2), nn::Flatten(),
                         wide_dense(3, nn::linear)},
          {host_normal({19, 8, 8, 1}), host_labels({19}, 3)}};
}

Task with_sequences() {
  const Tensor lengths = host_labels({19}, 7);
  return {nn::Sequential{nn::Embedding(20, 8, {.dtype = float64}), nn::Dropout(0.2),
                         nn::GRU(8, {.bidirectional = true, .return_sequences = true, .dtype = float64}),
                         nn::LSTM(8, {.return_sequences = true, .dtype = float64}), wide_dense(32),
                         wide_dense(32), wide_dense(5, nn::linear)},
          {with_lengths(host_labels({19, 6}, 20), lengths), host_labels({19, 6}, 5), abs(host_normal({19}))}};
}

Task around(const std::function<Tensor(const Tensor&)>& function) {
  return {nn::Sequential{wide_dense(4), nn::Lambda(function), wide_dense(3, nn::linear)},
          {host_normal({19, 5}), host_labels({19}, 3)}};
}

TEST(Fitting, RecomputingChangesNoBit) {
  for (const auto task : {with_batch_norm, with_sequences})
    EXPECT_GT(expect_same(task, {.recompute = Use::always}, 0).recomputed, 0_B);
}

TEST(Fitting, OffloadingChangesNoBit) {
  for (const auto task : {with_batch_norm, with_sequences}) {
    const nn::Fitting done = expect_same(task, {.offload = Use::always}, 0);
    EXPECT_EQ(done.offloaded > 0_B, !default_device().is_cpu());
    EXPECT_EQ(done.recomputed, 0_B);
  }
}

TEST(Fitting, MicroBatchesOfRaggedWeightedSequences) {
  for (const int count : {2, 5, 100})
    EXPECT_EQ(expect_same(with_sequences, {.micro_batches = count}, rounding).micro_batches,
              std::min(count, 12));
}

TEST(Fitting, ReplicasFitTheirShares) {
  NEEDS_REPLICAS(3);
  expect_same(with_sequences, {.recompute = Use::always, .micro_batches = 3}, rounding, 3);
  expect_same(with_batch_norm, {.recompute = Use::always, .offload = Use::always}, 0, 2);
}

struct Decaying : nn::Module {
  nn::Parameter gain = add_parameter("gain", nn::constant(1), {.dtype = float64});
  Tensor forward(const Tensor& x) const override {
    nn::add_loss(square(gain({3})));
    return x * gain({3});
  }
};

TEST(Fitting, MicroBatchesWithNoiseAddedLossesAndPenalties) {
  const auto task = [] {
    Task made = around([](const Tensor& x) {
      nn::add_loss(0.1 * square(x));
      return x + random_normal(x.shape(), like(x)) + random_uniform({6, 4}, like(x))[0];
    });
    made.model = nn::Sequential{made.model, Decaying(),
                                nn::Dense(3, {.kernel_regularizer = nn::l2(0.1), .dtype = float64})};
    return made;
  };
  const Trained plain = train(task, {}), split = train(task, {.micro_batches = 2});
  EXPECT_TRUE(near(split.weights, plain.weights, rounding));
  EXPECT_TRUE(near(split.scores, plain.scores, rounding));
}

TEST(Fitting, MicroBatchesWorkEagerlyToo) {
  const auto weights = [](Execution execution, std::int64_t count) {
    set_seed(1);
    const Task task = with_sequences();
    nn::Trainer(task.model, nn::SGD(), task.loss,
                {.compile = {execution}, .memory = {.micro_batches = count}})
        .train_on_batch(task.batch);
    return all_weights(*task.model);
  };
  EXPECT_TRUE(near(weights(Execution::eager, 4), weights(Execution::recorded, 1), rounding));
}

TEST(Fitting, WhatMicroBatchesWouldChangeIsRefused) {
  const Tensor calls = zeros({});
  const std::pair<const char*, std::function<Tensor(const Tensor&)>> cases[] = {
      {"a reduction", [](const Tensor& x) { return x - mean(x, 0); }},
      {"softmax", [](const Tensor& x) { return softmax(x, 0); }},
      {"slice", [](const Tensor& x) { return x + flip(x, 0); }},
      {"operator[]", [](const Tensor& x) { return x - x[0]; }},
      {"take", [](const Tensor& x) { return x + take(x, zeros({1}, {int64})); }},
      {"gather", [](const Tensor& x) { return nn::current_replica().gather(x); }},
      {"count of samples", [](const Tensor& x) { return x / x.shape()[0]; }},
      {"count of samples",
       [](const Tensor& x) { return x + slice(ones({99, 1}, like(x)), 0, {.stop = x.shape()[0]}); }},
      {"a reduction", [](const Tensor& x) { return x * sum(ones({x.shape()[0]}, like(x))); }},
      {"count of samples",
       [](const Tensor& x) {
         return x / Tensor::from({1.0 * static_cast<double>(x.shape()[0])}).to(x.device());
       }},
      {"reshape", [](const Tensor& x) { return reshape(flip(reshape(x, {2, -1, 4}), 0), x.shape()); }},
      {"matmul",
       [](const Tensor& x) {
         return x * sum(matmul(reshape(x, {-1, 1, 1, 4}), reshape(x, {1, -1, 4, 1})), 1)[0];
       }},
      {"take", [](const Tensor& x) { return x * mean(take(x, argmax(x, 1), 1), 1, {.keepdims = true}); }},
      {"max_pool",
       [](const Tensor& x) { return max_pool1d(expand_dims(x, 0), 3, {.strides = 1, .padding = 1})[0]; }},
      {"conv",
       [](const Tensor& x) {
         return conv1d(expand_dims(x, 0), ones({4, 3, 4}, like(x)), {.padding = 1})[0];
       }},

      {"other things", [](const Tensor& x) { return x.shape()[0] > 6 ? 2 * x : x; }},
      {"other things", [](const Tensor& x) { return x.shape()[0] > 6 ? relu(x) : tare::tanh(x); }},
      {"cumsum", [](const Tensor& x) { return x * cumsum(ones(x.shape(), like(x)), 0); }},
      {"slice", [](const Tensor& x) { return x + flip(random_normal(x.shape(), like(x)), 0); }},
      {"repeat a write", [&](const Tensor& x) { return (calls += 1, x); }}};
  for (const auto& [words, function] : cases) {
    SCOPED_TRACE(words);
    EXPECT_ERROR(train([&] { return around(function); }, {.micro_batches = 2}), ValueError,
                 "would change the result", words);
  }
  EXPECT_EQ(calls.item<double>(), 0);
  EXPECT_ERROR(train(with_batch_norm, {.micro_batches = 2}), ValueError, "BatchNorm", "split_batch_norm");
  EXPECT_ERROR(train(with_batch_norm, {.micro_batches = 0}), ValueError, "at least 1");
}

TEST(Fitting, WithConsentBatchNormSeesEachMicroBatch) {
  const nn::BatchNorm norm({.momentum = 0.5, .dtype = float64});
  nn::Trainer(norm, nn::SGD(), nn::mse, {.memory = {.micro_batches = 2, .split_batch_norm = true}})
      .train_on_batch({tensor({1, 3, 10, 14}, {4, 1}, float64), zeros({4, 1}, {float64})});
  EXPECT_TRUE(near(values(norm.buffers()[0].parameter.value()), {(0 + 2) / 2.0 / 2 + 12 / 2.0}, rounding));
}

TEST(Fitting, RecomputingRepeatsNoWriteInPlace) {
  const Tensor calls = zeros({}, {float64});
  const auto task = [&] {
    calls.fill(0);
    Task made = with_batch_norm();
    made.model =
        nn::Sequential{nn::Lambda([&](const Tensor& x) { return tare::tanh(x * (calls += 1)); }), made.model};
    return made;
  };
  expect_same(task, {.recompute = Use::always}, 0);
  EXPECT_EQ(calls.item<double>(), 2 * (2 + 2) + 1);
}

TEST(Fitting, TheCheapestWayIsTakenAndOthersCanBeForbidden) {
  set_seed(1);
  nn::Sequential model;
  for (int i = 0; i < 12; ++i) model.add(wide_dense(16));
  const data::Batch batch{placeholder({512, 16}, float64), placeholder({512, 16}, float64)};
  const auto plan = [&](const nn::MemoryOptions& memory) {
    return nn::Trainer(model, nn::SGD(), nn::mse, {.memory = memory}).plan(batch);
  };
  const auto done = [&](const nn::MemoryOptions& memory) { return plan(memory).devices[0].training.fitting; };
  const Bytes plain = plan({}).predicted_bytes, most = scaled(plain, 0.7), little = scaled(plain, 0.2);

  EXPECT_EQ(to_string(done({.budget = plain})), "");
  EXPECT_GT(done({.budget = most}).recomputed, 0_B);
  EXPECT_EQ(done({.budget = most}).micro_batches, 1);
  EXPECT_EQ(to_string(done({.budget = most, .recompute = Use::never})), "2 micro-batches");
  EXPECT_GT(done({.budget = little}).micro_batches, 2);
  EXPECT_FALSE(plan({.budget = most, .fit = false}).fits);
  EXPECT_FALSE(
      plan({.budget = most, .recompute = Use::never, .micro_batches = 1, .offload = Use::never}).fits);
  EXPECT_EQ(plan({.budget = most, .recompute = Use::never, .micro_batches = 1}).fits,
            !default_device().is_cpu());
}

TEST(Fitting, TilesTakeBatchNormBelowItsLargestTensors) {
  const auto task = [] {
    return Task{nn::Sequential{wide_conv(16), nn::BatchNorm({.dtype = float64}), nn::relu, nn::MaxPool2D(4),
                               nn::Flatten(), wide_dense(3, nn::linear)},
                {host_normal({12, 16, 16, 1}), host_labels({12}, 3)}};
  };
  const Bytes one_tensor(sizeof(double) * 12 * 16 * 16 * 16);
  const nn::MemoryOptions memory{.budget = scaled(one_tensor, 1.9), .offload = Use::never};
  EXPECT_GT(expect_same(task, memory, rounding).recomputed, 0_B);
}

TEST(Fitting, ALimitThatMovesIsFollowed) {
  set_verbosity(LogLevel::info);
  const Log log;
  const memory::Budget budget(1_GiB);
  const nn::Trainer trainer(nn::Sequential{wide_dense(64), wide_dense(1)}, nn::SGD(), nn::mse,
                            {.memory = {.budget = budget}});
  const data::Batch batch{host_normal({256, 2}), host_normal({256, 1})};
  const auto arena = [&] {
    trainer.train_on_batch(batch);
    return trainer.recordings().at(0).arena_bytes;
  };
  const Bytes roomy = arena();
  budget.set_limit(scaled(roomy, 0.25));
  EXPECT_LT(arena(), scaled(roomy, 0.25));
  arena();
  budget.set_limit(1_GiB);
  EXPECT_EQ(arena(), roomy);
  ASSERT_EQ(log.lines.size(), 1);
  EXPECT_TRUE(contains(log.lines[0], {"Fitting a training step on 256 samples", "budget", "micro-batches"}));
}

}  // namespace
}  // namespace tare::test
