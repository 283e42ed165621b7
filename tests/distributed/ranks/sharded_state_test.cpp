// Sharded updates. The expected values are those of one device.
#include "support/job.h"

namespace tare::test {
namespace {

/// A model whose large parameters cover each case: they divide evenly among the replicas or leave a
/// remainder, and the factors of their gradients are large or small.
struct Wide {
  explicit Wide(const nn::Optimizer& optimizer, nn::TrainerOptions options = {})
      : trainer(model, optimizer, nn::cross_entropy, (options.seed = 1, options)) {}

  Values trained(std::int64_t epochs = 1) const {
    trainer.fit(batches, {.epochs = epochs});
    return all_weights(model);
  }

  std::uint64_t old_seed = set_seed(4);
  data::Dataset batches = data::from_tensors(host_labels({7, 2}, 131), host_labels({7}, 3)).batch(6);
  nn::Sequential model{nn::Embedding(131, 33, {.dtype = float64}),
                       nn::Conv1D(72, 2, {.dtype = float64}),
                       nn::Flatten(),
                       nn::Dense(96, {.activation = nn::tanh, .dtype = float64}),
                       nn::Dense(67, {.dtype = float64}),
                       nn::Dense(3, {.dtype = float64})};
  nn::Trainer trainer;
};

/// With Adam's usual epsilon, the rounding of a gradient near 0 would decide its step.
nn::Optimizer steady_adam() { return nn::AdamW({.learning_rate = 0.01, .epsilon = 0.01}); }

TEST(ShardedState, GivesTheWeightsOfOneDeviceWithEveryOptimizer) {
  const std::vector<std::function<nn::Optimizer()>> optimizers{
      [] { return nn::SGD({.learning_rate = 0.5, .clipnorm = 0.01}); },
      [] { return nn::SGD({.momentum = 0.9, .global_clipnorm = 0.05}); }, [] { return nn::Adagrad(); },
      steady_adam};
  for (const nn::Strategy& strategy : strategies({2, 3})) {
    for (const auto& optimizer : optimizers) {
      const Wide sharded(optimizer(), {.strategy = strategy});
      EXPECT_TRUE(near(sharded.trained(2), Wide(optimizer()).trained(2), rounding));
      EXPECT_TRUE(all_alike(strategy, sharded.model));
    }
  }
}

TEST(ShardedState, IsExactWithEveryOtherOption) {
  const Values expected = Wide(steady_adam()).trained(2);
  const Folder folder;
  for (const nn::Strategy& strategy : strategies({2})) {
    for (nn::TrainerOptions options : std::vector<nn::TrainerOptions>{
             {.compile = {Execution::eager}},
             {.compile = {Execution::checked}},
             {.memory = {.recompute = nn::Use::always, .micro_batches = 2}},
             {.memory = {.offload_state = nn::Use::always, .offload_folder = folder.path()}},
             {.memory = {.shard_state = false}},
             {.precision = PrecisionPolicy::mixed_float16}}) {
      options.strategy = strategy;
      EXPECT_TRUE(near(Wide(steady_adam(), options).trained(2), expected, rounding));
    }
  }
}

TEST(ShardedState, StaysOffloadedUnderACustomStep) {
  const Folder folder;
  const Values expected = Wide(steady_adam()).trained(2);
  for (const nn::Strategy& strategy : strategies({2})) {
    const nn::Optimizer optimizer = steady_adam();
    const Wide wide(optimizer);
    const auto step = [&](const data::Batch& batch) {
      const Tensor losses = cross_entropy(wide.model(Tensor(batch.inputs)), batch.targets);
      mean(losses).backward();
      optimizer.step(wide.model);
      return Fields(losses);
    };
    const nn::Trainer trainer(
        wide.model, {.train = step, .optimizers = {optimizer}},
        {.strategy = strategy,
         .memory = {.offload_state = nn::Use::always, .offload_folder = folder.path()}});
    trainer.fit(wide.batches);
    const std::size_t allocations = memory::stats().allocations;
    trainer.fit(wide.batches);
    EXPECT_LE(memory::stats().allocations - allocations, 2 * 2) << "only the arenas";
    EXPECT_TRUE(near(all_weights(wide.model), expected, rounding));
  }
}

TEST(ShardedState, ALayerMayKeepFullPrecisionWithinAMixedStep) {
  const auto trained = [](const nn::Strategy& strategy) {
    struct Precise : nn::Module {
      nn::Dense layer = add("layer", nn::Dense(128));
      Tensor forward(const Tensor& x) const override {
        const PrecisionScope full(PrecisionPolicy::full);
        return layer(x);
      }
    };
    set_seed(1);
    const Precise model;
    nn::Trainer(model, nn::SGD(), nn::cross_entropy,
                {.strategy = strategy, .precision = PrecisionPolicy::mixed_bfloat16})
        .train_on_batch({host_normal({6, 128}, float32), host_labels({6}, 128)});
    return all_weights(model);
  };
  const Values expected = trained({});
  for (const nn::Strategy& strategy : strategies({2}))
    EXPECT_TRUE(near(trained(strategy), expected, tolerance_for(expected, float32, 6)));
}

TEST(ShardedState, EachReplicaHoldsItsShareAsThePlanSays) {
  for (const nn::Strategy& strategy : strategies({2, 3})) {
    const auto state_of = [&](bool shards) {
      const memory::Budget budget(1_GiB);
      const Wide wide(steady_adam(),
                      {.strategy = strategy, .memory = {.budget = budget, .shard_state = shards}});
      const nn::Plan plan = wide.trainer.plan(wide.batches);
      wide.trained();
      EXPECT_EQ(budget.stats(plan.devices[0].device).peak, plan.devices[0].predicted_bytes);
      EXPECT_EQ(plan.devices[0].training.state_shards, shards ? strategy.replicas() : 1);
      return static_cast<double>(plan.devices[0].training.bytes(memory::Kind::optimizer_state).count());
    };
    EXPECT_NEAR(state_of(true) / state_of(false), 1.0 / strategy.replicas(), 0.06);
  }
}

TEST(ShardedState, ACheckpointResumesOnAnyNumberOfReplicas) {
  const Values expected = Wide(steady_adam()).trained(2);
  std::vector<nn::Strategy> all = strategies({2, 3});
  all.emplace_back();
  for (const nn::Strategy& before : all) {
    const std::string path = common_path("checkpoint");
    const Wide first(steady_adam(), {.strategy = before});
    first.trained();
    first.trainer.save_checkpoint(path);
    for (const nn::Strategy& after : all) {
      const Wide second(steady_adam(), {.strategy = after});
      second.trainer.load_checkpoint(path);
      EXPECT_TRUE(near(second.trained(), expected, rounding));
    }
  }
}

TEST(ShardedState, FollowsItsOptimizerFromOneStrategyToAnother) {
  const Values expected = Wide(steady_adam()).trained(3);
  for (const nn::Strategy& strategy : strategies({3})) {
    const nn::Optimizer optimizer = steady_adam();
    const Wide wide(optimizer);
    wide.trained();
    nn::Trainer(wide.model, optimizer, nn::cross_entropy, {.strategy = strategy}).fit(wide.batches);
    EXPECT_TRUE(near(wide.trained(), expected, rounding));
  }
}

// CPU threads share one copy of the weights until they write to it other than by a sharded update.
TEST(ShardedState, ALoopMayStillWriteToWholeWeights) {
  const auto looped = [](const nn::Strategy& strategy) {
    const nn::Optimizer optimizer = steady_adam();
    const Wide wide(optimizer, {.strategy = strategy});
    wide.trained();
    const Tensor ids = Tensor::from(std::vector<std::int64_t>{1, 2, 3, 4, 5, 6}, {3, 2});
    for (const bool shrinks : {false, true, false, true}) {
      strategy.run([&](const nn::Replica& replica) {
        mean(square(wide.model(replica.shard(ids)))).backward();
        optimizer.step(wide.model);
        const NoGrad no_grad;
        for (const nn::NamedParameter& named :
             shrinks ? wide.model.parameters() : std::vector<nn::NamedParameter>())
          named.parameter.value() *= 0.5;
      });
    }
    return wide.trained();
  };
  for (const nn::Strategy& strategy : strategies({2, 3}))
    EXPECT_TRUE(near(looped(strategy), looped({}), rounding));
}

TEST(ShardedState, TwoStrategiesMayTakeTurnsOnOneModel) {
  if (is_job() || !can_have(3)) GTEST_SKIP() << "it needs three replicas in one process";
  const auto trained = [](int replicas) {
    const nn::Optimizer optimizer = steady_adam();
    const Wide wide(optimizer, {.strategy = mirrored(replicas)});
    wide.trained();
    {
      const nn::Strategy other = mirrored(replicas);
      nn::Trainer(wide.model, optimizer, nn::cross_entropy, {.strategy = other}).fit(wide.batches);
      other.run([&](const nn::Replica& /*replica*/) {
        for (const nn::NamedParameter& named : wide.model.parameters())
          named.parameter.value().detach() *= 0.5;
      });
    }
    memory::release_cache();
    return wide.trained();
  };
  EXPECT_TRUE(near(trained(3), trained(1), rounding));
}

TEST(ShardedState, AGradientThatIsNotFiniteInOnePartStopsAll) {
  for (const nn::Strategy& strategy : strategies({2})) {
    const nn::Lambda root([](const Tensor& x) { return sqrt(square(x)); });
    const nn::Embedding table(128, 64, {.dtype = float64});
    const nn::Sequential model{table, root, nn::Dense(3, {.dtype = float64})};
    table.weight().value().detach()[127].fill(0);
    const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.strategy = strategy});
    const Tensor labels = zeros({2}, {int64, Device::cpu()});
    trainer.train_on_batch({labels, labels});
    const Values before = all_weights(model);
    EXPECT_ERROR(trainer.train_on_batch({labels + 127, labels}), NonFiniteError,
                 "the gradient of '0.weight'");
    EXPECT_EQ(all_weights(model), before);
  }
}

}  // namespace
}  // namespace tare::test
