// The expected values are those of a plain Embedding with sparse gradients, on one device.
#include <cmath>
#include <set>

#include "support/job.h"
#include "table/row_map.h"

namespace tare::test {
namespace {

constexpr std::int64_t rows = 53, width = 4;
const nn::EmbeddingOptions precise{.sparse = true, .dtype = float64};

template <class Table>
nn::Sequential tagger(const nn::EmbeddingOptions& options = precise) {
  set_seed(4);
  return {Table(rows, width, options), nn::Dropout(0.2), nn::Flatten(), nn::Dense(3, {.dtype = float64})};
}

struct Sharded : testing::Test {
  /// The weights and scores.
  Values trained(const nn::Sequential& model, const nn::Optimizer& optimizer,
                 nn::TrainerOptions options = {}) const {
    options.seed = 1;
    const nn::History history = nn::Trainer(model, optimizer, nn::cross_entropy, options)
                                    .fit(ids, labels, {.epochs = 2, .batch_size = 7, .shuffle = false});
    Values all = all_weights(model);
    std::ranges::copy(all_scores(history), std::back_inserter(all));
    return all;
  }

  Tensor ids = host_labels({15, 5}, rows), labels = host_labels({15}, 3);
};

TEST_F(Sharded, TrainsAsAPlainTableDoesWithEveryOptimizer) {
  const std::vector<std::function<nn::Optimizer()>> optimizers{
      [] { return nn::SGD({.learning_rate = 0.5, .clipnorm = 0.01}); },
      [] { return nn::SGD({.momentum = 0.9, .global_clipnorm = 0.05}); }, [] { return nn::Adagrad(); },
      [] { return nn::AdamW(); }};
  for (const nn::Strategy& strategy : strategies()) {
    for (const auto& optimizer : optimizers) {
      const Values sharded = trained(tagger<nn::ShardedEmbedding>(), optimizer(), {.strategy = strategy});
      EXPECT_TRUE(near(sharded, trained(tagger<nn::Embedding>(), optimizer()), rounding));
    }
  }
}

TEST_F(Sharded, IsExactEagerlyInMicroBatchesAndUnderALossScale) {
  for (const nn::Strategy& strategy : strategies({2})) {
    for (const nn::TrainerOptions& options : std::vector<nn::TrainerOptions>{
             {.strategy = strategy, .compile = {.execution = Execution::eager}},
             {.strategy = strategy, .memory = {.recompute = nn::Use::always, .micro_batches = 2}},
             {.strategy = strategy, .precision = PrecisionPolicy::mixed_float16}}) {
      const Values sharded = trained(tagger<nn::ShardedEmbedding>(), nn::Adam(), options);
      EXPECT_TRUE(near(sharded, trained(tagger<nn::Embedding>(), nn::Adam()), rounding));
    }
  }
}

TEST_F(Sharded, StartsWithTheSameValuesInEveryChunk) {
  const auto first_values = []<class Table>(const nn::EmbeddingOptions& options) {
    set_seed(0);
    return values(Table(9000, 129, options).weight().value());  // Over 4 MiB.
  };
  for (const nn::EmbeddingOptions& options :
       std::vector<nn::EmbeddingOptions>{{.padding_index = 8500},
                                         {nn::normal()},
                                         {nn::he_normal},
                                         {nn::glorot_uniform},
                                         {.weights = host_normal({9000, 129})}}) {
    EXPECT_TRUE(first_values.operator()<nn::ShardedEmbedding>(options) ==
                first_values.operator()<nn::Embedding>(options));
  }
}

TEST_F(Sharded, LeavesOutPaddingInBagsAndSequences) {
  ids = with_lengths(ids, host_labels({15}, 6));
  const auto bags = []<class Table>(nn::Combiner combiner) {
    set_seed(4);
    return nn::Sequential{Table(rows, 3, combiner, {.padding_index = 2, .sparse = true, .dtype = float64})};
  };
  for (const nn::Strategy& strategy : strategies({3})) {
    for (const nn::Combiner combiner : {nn::Combiner::mean, nn::Combiner::max}) {
      const Values sharded =
          trained(bags.operator()<nn::ShardedEmbeddingBag>(combiner), nn::Adam(), {.strategy = strategy});
      EXPECT_TRUE(near(sharded, trained(bags.operator()<nn::EmbeddingBag>(combiner), nn::Adam()), rounding));
    }
  }
}

TEST_F(Sharded, ACheckpointGoesOnWithOtherReplicasOrAPlainTable) {
  const auto halves = [&](const nn::Sequential& first, const nn::Strategy& before,
                          const nn::Sequential& second, const nn::Strategy& after, bool is_own_file) {
    const std::string path =
        common_path("half") + (is_own_file ? std::to_string(strategies()[0].rank()) : "");
    const nn::Trainer early(first, nn::Adam(), nn::cross_entropy, {.strategy = before, .seed = 1});
    early.train_on_batch({ids, labels});
    early.save_checkpoint(path);
    const nn::Trainer late(second, nn::Adam(), nn::cross_entropy, {.strategy = after});
    late.train_on_batch({ids, labels});  // Loading must replace the state from this step.
    late.load_checkpoint(path);
    late.train_on_batch({ids, labels});
    return all_weights(second);
  };
  const auto plain = [] { return tagger<nn::Embedding>(); };
  const auto sharded = [] { return tagger<nn::ShardedEmbedding>(); };
  const Values expected = halves(plain(), {}, plain(), {}, true);
  for (const nn::Strategy& strategy : strategies()) {
    EXPECT_TRUE(near(halves(sharded(), strategy, plain(), {}, false), expected, rounding));
    EXPECT_TRUE(near(halves(plain(), {}, sharded(), strategy, true), expected, rounding));
    EXPECT_TRUE(near(halves(sharded(), strategy, sharded(), strategies({2})[0], false), expected, rounding));
  }
}

TEST_F(Sharded, MovesWithItsOptimizerFromOneStrategyToTheNext) {
  if (is_job()) GTEST_SKIP();
  const nn::Sequential sharded = tagger<nn::ShardedEmbedding>(), plain = tagger<nn::Embedding>();
  const nn::Adam ours, theirs;
  for (const nn::Strategy& strategy : strategies({3, 2, 1, 2}))
    EXPECT_TRUE(near(trained(sharded, ours, {.strategy = strategy}), trained(plain, theirs), rounding));
  EXPECT_TRUE(near(values(nn::predict(sharded, ids)), values(nn::predict(plain, ids)), rounding));
}

TEST_F(Sharded, IsFrozenRestoredAndReleasedLikeAnyLayer) {
  const auto life = [&](const nn::Sequential& model, const nn::Strategy& strategy) {
    const nn::Trainer trainer(model, nn::Adam({.learning_rate = 0.3}), nn::cross_entropy,
                              {.strategy = strategy, .seed = 1});
    const nn::EarlyStopping to_the_first(
        {.monitor = "loss", .patience = 5, .mode = nn::Better::max, .restore_best_weights = true});
    trainer.fit(ids, labels, {.epochs = 3, .shuffle = false, .callbacks = {to_the_first}});
    model.freeze("0");
    trainer.train_on_batch({ids, labels});
    model.unfreeze();
    const std::string path = common_path("weights");
    nn::save(model, path);
    model.release();
    EXPECT_ERROR(trainer.train_on_batch({ids, labels}), ValueError, "released");
    nn::load(model, path);
    trainer.train_on_batch({ids, labels});
    return all_weights(model);
  };
  for (const nn::Strategy& strategy : strategies({2})) {
    const Values sharded = life(tagger<nn::ShardedEmbedding>(), strategy);
    EXPECT_TRUE(near(sharded, life(tagger<nn::Embedding>(), {}), rounding));
  }
}

TEST_F(Sharded, ThePlanShowsEachReplicasShareAndIsExact) {
  for (const nn::Strategy& strategy : strategies({1, 2})) {
    const nn::Sequential model{nn::ShardedEmbeddingBag(4096, 16), nn::Dense(3)};
    const memory::Budget budget(1_GiB);
    const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy,
                              {.strategy = strategy, .memory = {.budget = budget}});
    const memory::BudgetScope scope(budget);
    const data::Batch batch{ids.clone(), labels.clone()};
    const nn::Plan plan = trainer.plan(batch);
    EXPECT_LT(budget.stats().peak, 2_KiB);
    const Bytes share((256_KiB).count() / strategy.replicas());
    ASSERT_EQ(plan.shards.size(), 2);
    EXPECT_EQ(plan.shards[0].bytes, share + share);
    EXPECT_TRUE(contains(to_string(plan),
                         {"Each replica has " + to_string(share) + " of the weights of 0 (Sharded"}));
    trainer.train_on_batch(batch);
    EXPECT_EQ(budget.stats().peak, plan.devices[0].predicted_bytes);
  }
}

TEST_F(Sharded, RefusesWhatItCannotDo) {
  EXPECT_ERROR(nn::ShardedEmbedding(9, 2, {.embeddings_regularizer = nn::l2()}), ValueError, "weight_decay");
  for (const nn::Strategy& strategy : strategies({2})) {
    const nn::Sequential model = tagger<nn::ShardedEmbedding>();
    const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = strategy});
    model.summary(ids.shape(), int64);
    const Values before = all_weights(model);
    for (const std::int64_t bad : {rows, std::int64_t{-1}}) {
      ids[14][4].fill(bad);
      EXPECT_ERROR(trainer.train_on_batch({ids, labels}), IndexError, "id " + std::to_string(bad), "0 to 52");
    }
    EXPECT_EQ(all_weights(model), before);
    if (strategy.replicas() == 1) continue;
    EXPECT_ERROR(strategy.run([&](const nn::Replica&) { model.parameters()[0].parameter.value(); }),
                 ValueError, "only some rows");
    ids[14][4].fill(0);
    const data::Batch spoilt{ids, labels, full({15}, NAN, {float64, Device::cpu()})};
    EXPECT_ERROR(trainer.train_on_batch(spoilt), NonFiniteError, "sharded model", "a NaN in its weights");
    if (is_job()) {
      EXPECT_ERROR(nn::predict(model, ids), ValueError, "spread over the ranks");
    }
  }
}

TEST(RowMap, GivesEachPlaceOneRowAndSpreadsEveryStride) {
  for (const std::int64_t parts : {2, 3, 8, 64}) {
    const RowMap map{1'000'000'000, parts};
    for (const std::int64_t stride : {1L, parts, 1000L, 1L << 12U}) {
      std::set<std::pair<std::int64_t, std::int64_t>> taken;
      std::vector<int> load(parts);
      for (std::int64_t i = 0; i < 1000 * parts; ++i) {
        taken.emplace(map.owner(i * stride), map.place(i * stride));
        ++load.at(map.owner(i * stride));
      }
      EXPECT_EQ(std::ssize(taken), 1000 * parts);
      EXPECT_LT(std::ranges::max(load), 1250);
    }
  }
}

}  // namespace
}  // namespace tare::test
