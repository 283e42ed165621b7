// Tests training on several ranks. Each rank also trains alone, to get the expected result.
#include <atomic>
#include <filesystem>
#include <fstream>

#include "support/job.h"

namespace tare::test {
namespace {

nn::Sequential classifier() {
  return {nn::Dense(12, {.use_bias = false, .dtype = float64}), nn::BatchNorm({.dtype = float64}), nn::relu,
          nn::Dropout(0.25), nn::Dense(3, {.dtype = float64})};
}

/// The weights, all scores, and predictions.
Values outcome(const nn::Strategy& strategy, const std::function<nn::Sequential()>& build,
               const std::function<data::Dataset()>& batches, const nn::MemoryOptions& memory = {}) {
  set_seed(3);
  const data::Dataset data = batches();
  const nn::Sequential model = build();
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.05, .momentum = 0.9, .global_clipnorm = 1}),
                            nn::cross_entropy,
                            {.metrics = {nn::accuracy}, .strategy = strategy, .memory = memory});
  const nn::History history = trainer.fit(data, {.epochs = 2, .validation_data = data});
  Values all = all_weights(model);
  for (const Values& more : {all_scores(history), values(trainer.predict(data))})
    all.insert(all.end(), more.begin(), more.end());
  all.push_back(static_cast<double>(history.timings.back().samples));
  return all;
}

void expect_as_alone(const std::function<nn::Sequential()>& build,
                     const std::function<data::Dataset()>& batches, const nn::MemoryOptions& memory = {}) {
  for (const nn::Strategy& strategy : strategies())
    EXPECT_TRUE(near(outcome(strategy, build, batches, memory), outcome({}, build, batches), rounding));
}

data::Sample noisy(std::int64_t number, data::Random& random) {
  return {host_normal({5}) * random.uniform(0.5, 1), Tensor::from(std::vector{number % 3})[0]};
}

data::Sample noisy_at(const data::Sample& index, data::Random& random) {
  return noisy(Tensor(index.inputs).item<std::int64_t>(), random);
}

bool keep(const data::Sample& /*sample*/) { return true; }

TEST(Ranks, GiveTheResultOfOneProcessWhenTheLastBatchLeavesSomeWithout) {
  expect_as_alone(classifier, [] { return data::from_function(30, noisy).shuffle().batch(7); });
}

TEST(Ranks, FollowStreamsOfEveryKindToTheirEnd) {
  const auto stream = [] { return data::range(23).filter(keep); };
  expect_as_alone(classifier, [&] { return stream().shuffle().map(noisy_at, {.workers = 2}).batch(7); });
  expect_as_alone(classifier,
                  [&] { return stream().map(noisy_at).shuffle().batch(7, {.drop_remainder = true}); });
  expect_as_alone(classifier,
                  [] { return data::from_function(9, noisy).skip(1).shuffle().repeat(4).take(23).batch(7); });
  const auto centred = [](const data::Batch& batch) {
    return data::Batch{Tensor(batch.inputs) - mean(Tensor(batch.inputs), 0), batch.targets};
  };
  expect_as_alone(classifier, [&] { return data::from_function(23, noisy).batch(7).map(centred); });
}

TEST(Ranks, PadSequencesAsTheWholeBatchDoes) {
  const auto reader = [] {
    return nn::Sequential{nn::Embedding(9, 4, {.dtype = float64}), nn::Dropout(0.2),
                          nn::GRU(5, {.dtype = float64}), nn::Dense(3, {.dtype = float64})};
  };
  const auto words = [] {
    return data::from_function(13, [](std::int64_t i, data::Random&) {
      return data::Sample{host_labels({1 + i * 5 % 7}, 9), Tensor::from(std::vector{i % 3})[0]};
    });
  };
  expect_as_alone(reader, [&] { return words().padded_batch(6); });
  expect_as_alone(reader, [&] { return words().bucket_by_length({3}, 5); });
}

TEST(Ranks, TakeMicroBatchesAndRecomputeAlike) {
  const auto plain = [] {
    return nn::Sequential{nn::Dense(12, {.activation = nn::tanh, .dtype = float64}), nn::Dropout(0.25),
                          nn::Dense(3, {.dtype = float64})};
  };
  expect_as_alone(plain, [] { return data::from_function(30, noisy).batch(13); },
                  {.recompute = nn::Use::always, .micro_batches = 3});
}

TEST(Ranks, EachDecodesOnlyItsShare) {
  if (!is_job()) GTEST_SKIP();
  const nn::Strategy strategy = all_ranks();
  const std::int64_t each = 12 / strategy.replicas();
  for (const data::Dataset& source :
       {data::range(36), data::range(36).filter(keep), data::range(12).repeat(3)}) {
    std::atomic<std::int64_t> decoded = 0;
    const auto decode = [&](const data::Sample& index, data::Random& random) {
      ++decoded;
      return noisy_at(index, random);
    };
    nn::Trainer(classifier(), nn::SGD(), nn::cross_entropy, {.strategy = strategy})
        .fit(source.map(decode, {.workers = 2}).batch(12));
    EXPECT_EQ(decoded, 3 * each);
  }
}

TEST(Ranks, StartFromTheChiefsWeightsAndSeeds) {
  if (!is_job()) GTEST_SKIP();
  const Tensor x = host_normal({20, 5}), y = host_labels({20}, 3);
  const auto trained = [&](const nn::Strategy& strategy) {
    set_seed(5 + strategy.rank());
    const nn::Sequential model = classifier();
    const nn::Trainer trainer(model, nn::SGD(), nn::cross_entropy, {.strategy = strategy});
    trainer.fit(x, y, {.batch_size = 8});
    if (strategy.is_chief()) model.parameters().back().parameter.value().detach().fill(1);
    trainer.fit(x, y, {.batch_size = 8});
    return all_weights(model);
  };
  const Values together = trained(all_ranks());
  EXPECT_TRUE(near(together, trained({}), rounding));
}

TEST(Ranks, RunALoopOfOnesOwn) {
  const Tensor x = host_normal({7, 5}), y = host_labels({7}, 3);
  const auto trained = [&](const nn::Strategy& strategy) {
    set_seed(1);
    const nn::Dense model(3, {.dtype = float64});
    const nn::SGD sgd;
    Tensors logits;
    for (int step = 0; step < 3; ++step) {
      logits = strategy.run([&](const nn::Replica& replica) {
        const Tensor own = model(replica.shard(x)), all = replica.gather(own);
        (mean(cross_entropy(own, replica.shard(y))) + mean(square(softmax(all, 0)))).backward();
        sgd.step(model);
        return own.detach();
      });
    }
    return values(strategy.reduce(nn::Reduction::concat, logits));
  };
  for (const nn::Strategy& strategy : strategies())
    EXPECT_TRUE(near(trained(strategy), trained({}), rounding));
}

TEST(Ranks, AreBroughtBackInStepAfterTheChiefAloneHasWrittenOrRead) {
  const data::Dataset numbers = data::range(50).shuffle().batch(50);
  for (const nn::Strategy& strategy : strategies()) {
    const Tensor w = zeros({2}, {.requires_grad = true});
    if (strategy.is_chief()) numbers.begin();
    strategy.run([&](const nn::Replica& replica) {
      const Tensor own = w.detach();
      if (replica.index() == 0) own.fill(7);
    });
    strategy.run([&](const nn::Replica& replica) {
      EXPECT_EQ(values(w), Values({7, 7}));
      const Tensor order = numbers.begin()->inputs;
      EXPECT_EQ(values(replica.broadcast(order)), values(order));
    });
  }
}

TEST(Ranks, BuildACacheOnce) {
  if (!is_job()) GTEST_SKIP();
  const nn::Strategy strategy = all_ranks();
  int read = 0;
  const auto count = [&](const data::Sample& sample) { return ++read, sample; };
  EXPECT_EQ(data::range(100).map(count).cache({.path = common_path("cache"), .key = "v1"}).size(), 100);
  EXPECT_LT(strategy.reduce(nn::Reduction::sum, {Tensor::from({read})}).item<int>(), 200);
}

TEST(Ranks, OneLogsAndSavesWhoeverAsks) {
  if (!is_job()) GTEST_SKIP();
  namespace fs = std::filesystem;
  const nn::Strategy strategy = all_ranks();
  const std::string folder = common_path("run");
  const nn::Sequential model = classifier();
  const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = strategy});
  const auto stop_on_the_last = [&](nn::Fit& fit) {
    if (fit.is_chief()) fit.scores();
    if (strategy.rank() == strategy.replicas() - 1 && fit.steps() == 5) fit.stop();
  };
  const nn::History history =
      trainer.fit(data::from_function(16, noisy).batch(8),
                  {.epochs = 9,
                   .callbacks = {nn::CSVLogger(folder + "/log.csv"),
                                 nn::TensorBoard(folder + "/runs", {.update_freq = 1}),
                                 nn::ModelCheckpoint(folder + "/epoch.safetensors"),
                                 {.on_step_end = stop_on_the_last}}});
  EXPECT_EQ(history.ending, nn::Ending::stopped);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder + "/runs"), {}), 1);
  std::ifstream log(folder + "/log.csv");
  EXPECT_EQ(std::count(std::istreambuf_iterator(log), {}, '\n'), 1 + 3);

  const std::string own = folder + "/rank" + std::to_string(strategy.rank());
  if (strategy.is_chief()) nn::save(model, folder + "/chiefs");
  Profiler().stop().write_trace(folder + "/trace.json");
  std::ifstream trace(folder + "/trace.json");
  // The lines that name the ranks.
  EXPECT_EQ(std::count(std::istreambuf_iterator(trace), {}, '\n'), strategy.replicas());
  nn::save(model, own);
  nn::save(model, folder + "/common");
  for (const std::string& path : {folder + "/chiefs", own, folder + "/common"}) {
    const nn::Sequential loaded = classifier();
    nn::load(loaded, path);
    EXPECT_EQ(all_weights(loaded), all_weights(model));
  }
  EXPECT_ERROR(nn::save(model, folder + "/missing/weights"), FileError, "missing");
}

}  // namespace
}  // namespace tare::test
