// Tests Strategy::run() in custom training loops.
#include <thread>

#include "support/replicas.h"

namespace tare::test {
namespace {

using nn::Reduction;
using nn::Replica;

class Loops : public testing::Test {
 protected:
  void SetUp() override {
    NEEDS_REPLICAS(3);
    three = mirrored(3);
  }

  nn::Strategy three;
  Tensor five = Tensor::from({1.0, 2.0, 3.0, 4.0, 5.0});
};

TEST_F(Loops, EverySampleGoesToOneReplica) {
  const Tensors shards = three.run([&](const Replica& replica) {
    const Tensor own = replica.shard(five);
    EXPECT_EQ(own.device(), three.devices()[replica.index()]);
    EXPECT_EQ(replica.batch_size(own), 5);
    EXPECT_EQ(values(replica.gather(own)), values(five));
    EXPECT_EQ(sum(own).item<double>(), 15);
    EXPECT_EQ(mean(own).item<double>(), 3);
    EXPECT_FALSE(all(own < 5).item<bool>());
    replica.barrier();
    return own;
  });
  EXPECT_EQ(values(shards[0]), (Values{1, 2}));
  EXPECT_EQ(values(shards[1]), (Values{3, 4}));
  EXPECT_EQ(values(shards[2]), (Values{5}));
  EXPECT_EQ(values(three.reduce(Reduction::concat, shards)), values(five));

  const Tensors indices = three.run([](const Replica& replica) { return full({}, replica.index() + 1); });
  EXPECT_EQ(three.reduce(Reduction::sum, indices).item<double>(), 6);
  EXPECT_EQ(three.reduce(Reduction::mean, indices).item<double>(), 2);
}

TEST_F(Loops, APlainVariableGetsTheWholeGradient) {
  const Tensor w = tensor({2}, float64).set_requires_grad();
  const auto add_gradient = [&] {
    three.run([&](const Replica& replica) {
      const Tensor x = replica.shard(five).set_requires_grad();
      const Tensor loss = sum(w * square(x)) + sum(square(w));
      const Tensors both = grad(loss, {w, x}, {.retain_graph = true});
      EXPECT_TRUE(near(values(both[0]), {55 + 4}, rounding));
      EXPECT_TRUE(near(values(replica.gather(both[1].detach())), {4, 8, 12, 16, 20}, rounding));
      loss.backward();
    });
  };
  add_gradient();
  add_gradient();
  EXPECT_TRUE(near(values(w.grad()), {2 * 59}, rounding));
  w.clear_grad();
  sum(w).backward();
  add_gradient();
  for (const Values& each : three.run([&](const Replica&) { return values(w.grad()); }))
    EXPECT_TRUE(near(each, {1 + 59}, rounding));
}

TEST_F(Loops, AGradientMayBeMadeOrChangedBetweenRuns) {
  const Tensor w = tensor({2}, float64).set_requires_grad();
  const nn::SGD sgd({.learning_rate = 1});
  const auto expect_after_a_step = [&](double expected) {
    const auto each = three.run([&](const Replica&) {
      sgd.step({w});
      return values(w);
    });
    for (const Values& own : each) EXPECT_TRUE(near(own, {expected}, rounding));
  };
  sum(w).backward();
  expect_after_a_step(1);
  three.run([&](const Replica& r) { mean(w * r.shard(five)).backward(); });
  w.grad() *= 2;
  expect_after_a_step(1 - 6);
}

TEST_F(Loops, AViewOfAWeightSeesItsUpdate) {
  const Tensor w = tensor({2, 3}).set_requires_grad(), last = w.detach()[1];
  const auto seen = three.run([&](const Replica&) {
    const NoGrad no_grad;
    last.item<double>();
    w += 1;
    return last.item<double>();
  });
  EXPECT_EQ(seen, std::vector(3, 4.0));
}

TEST_F(Loops, AShuffledDataSetHasOneOrderForAll) {
  const auto epochs = [&](const nn::Strategy& strategy) {
    const data::Dataset batches = data::from_tensors(five).shuffle({.seed = 3}).batch(4);
    return strategy.run([&](const Replica& r) {
      Values all;
      for (int epoch = 0; epoch < 3; ++epoch) {
        for (const data::Batch& batch : batches)
          std::ranges::copy(values(r.gather(r.shard(Tensor(batch.inputs)))), std::back_inserter(all));
      }
      return all;
    });
  };
  EXPECT_EQ(epochs(three), std::vector(3, epochs({})[0]));
}

TEST_F(Loops, TwoBatchesKeepTheirOwnShards) {
  const Tensor small = host_normal({4, 3}), large = host_normal({7, 3}).to(default_device());
  const auto both = [&](const nn::Strategy& strategy) {
    set_seed(1);
    const auto centred = compile([](const Tensor& x) { return x - mean(x, 0); });
    return strategy.run([&](const Replica& r) {
      const Tensor a = r.shard(small), b = r.shard(large).detach().set_requires_grad();
      sum(square(b)).backward();
      const Tensor part = centred(slice(dropout(a, 0.5), 1, {.stop = -1}));
      return values(concat({flatten(r.gather(part)), mean(b.grad(), 0)}));
    })[0];
  };
  EXPECT_TRUE(near(both(three), both({}), rounding));
}

TEST_F(Loops, ReplicasWithDataOfTheirOwnAverageTheirLosses) {
  const Tensor w = tensor({1}, float64).set_requires_grad();
  const std::vector<Values> noise = three.run([&](const Replica& replica) {
    sum(w * (replica.index() + 1)).backward();
    return values(dropout(ones({64}), 0.5));
  });
  EXPECT_TRUE(near(values(w.grad()), {2}, rounding));
  EXPECT_NE(noise[0], noise[1]);
}

TEST_F(Loops, GradientsFlowThroughABroadcast) {
  const Tensors gradients = three.run([&](const Replica& replica) {
    const Tensor own = full({1}, replica.index() + 1, {.dtype = float64, .requires_grad = true});
    const Tensor second = replica.broadcast(own, 1);
    EXPECT_EQ(second.item<double>(), 2);
    sum(replica.sum(second * own)).backward();  // b (a + b + c)
    return own.grad();
  });
  EXPECT_TRUE(near(values(three.reduce(Reduction::concat, gradients)), {2, 8, 2}, rounding));
}

TEST_F(Loops, ACompiledStepWithDropoutMatchesOneDevice) {
  const auto train = [](const nn::Strategy& strategy, Execution execution) {
    set_seed(1);
    const nn::Sequential model{nn::Dense(4, {.dtype = float64}), nn::Dropout(0.5),
                               nn::Dense(3, {.dtype = float64})};
    const nn::SGD sgd({.momentum = 0.5});
    const auto step = compile(
        [&](const Tensor& x, const Tensor& y) {
          const Tensor loss = mean(cross_entropy(model(x), y));
          loss.backward();
          sgd.step(model);
          return loss.detach();
        },
        {.execution = execution});
    Values all;
    const nn::Training training;
    for (const std::int64_t size : {5, 5, 4, 2, 5}) {
      const Tensor x = host_normal({size, 2}), y = host_labels({size}, 3);
      sgd.set_learning_rate(0.1 * static_cast<double>(size));
      const Tensors losses = strategy.run([&](const Replica& r) { return step(r.shard(x), r.shard(y)); });
      all.push_back(strategy.reduce(Reduction::mean, losses).item<double>());
    }
    EXPECT_TRUE(all_alike(strategy, model));
    std::ranges::copy(all_weights(model), std::back_inserter(all));
    return all;
  };
  const Values expected = train({}, Execution::eager);
  for (const Execution execution : {Execution::eager, Execution::recorded, Execution::checked})
    EXPECT_TRUE(near(train(three, execution), expected, rounding));
}

TEST_F(Loops, ARecordingEndsWhenAnotherReplicasShapeChanges) {
  const auto gather = compile([](const Tensor& x) { return nn::current_replica().gather(x); });
  for (const std::int64_t last : {1, 3, 3, 1}) {
    const Tensors all =
        three.run([&](const Replica& r) { return gather(full({r.index() == 2 ? last : 1}, r.index())); });
    EXPECT_EQ(values(all[0]), last == 1 ? (Values{0, 1, 2}) : (Values{0, 1, 2, 2, 2}));
  }
}

TEST_F(Loops, ChangesBetweenRunsReachEveryReplica) {
  const nn::Dense layer(1);
  const auto learns = [&] {
    return three.run([&](const Replica&) { return layer(ones({1, 2})).requires_grad(); });
  };
  EXPECT_EQ(learns(), std::vector(3, true));
  layer.freeze();
  EXPECT_EQ(learns(), std::vector(3, false));
  const Tensor weight = layer.parameters()[0].parameter.value();
  weight.fill(7);
  EXPECT_TRUE(all_alike(three, layer));
  three.run([&](const Replica& replica) {
    if (replica.index() == 1) weight.fill(0);
    weight *= 1;
  });
  EXPECT_TRUE(all_alike(three, layer));
  EXPECT_EQ(values(weight), (Values{7, 7}));
}

TEST_F(Loops, ATensorOnAnotherGpuGetsWhatAllWrite) {
  if (default_device().is_cpu()) GTEST_SKIP() << "it needs GPUs";
  const Tensor total = zeros({}, {float64});
  const distributed::MirroredStrategy others({.devices = {Device::cuda(1), Device::cuda(2)}});
  for (int i = 0; i < 2; ++i) others.run([&](const Replica& r) { total += mean(r.shard(five)); });
  EXPECT_EQ(total.device(), Device::cuda(0));
  EXPECT_EQ(total.item<double>(), 6);
}

TEST_F(Loops, CopiesGoWithTheirTensorOrWithTheStrategy) {
  const std::size_t before = live_bytes();
  Tensor w = zeros({1024}, {.requires_grad = true});
  const auto touch = [&](const nn::Strategy& strategy) {
    strategy.run([&](const Replica&) { EXPECT_EQ(w.elements(), 1024); });
    EXPECT_EQ(live_bytes(), before + 4096 * static_cast<std::size_t>(strategy.replicas()));
  };
  touch(mirrored(2));
  EXPECT_EQ(live_bytes(), before + 4096);
  touch(three);
  w = {};
  EXPECT_EQ(live_bytes(), before);
}

TEST_F(Loops, WhatReplicasCannotShareIsRefused) {
  const Tensor total = zeros({}, {.device = Device::cpu()});
  EXPECT_ERROR(three.run([&](const Replica&) { total += 1; }), ValueError, "one host tensor",
               "return the result");
  EXPECT_ERROR(three.run([&](const Replica&) { five[0].fill(1); }), ValueError, "one host tensor");
  const Tensor w = zeros({}, {.dtype = float64, .requires_grad = true});
  const Tensor pair = zeros({2}, {.dtype = float64, .requires_grad = true});
  EXPECT_ERROR(three.run([&](const Replica& r) {
    const NoGrad no_grad;
    pair += r.shard(ones({6}, {float64}));
  }),
               ValueError, "must stay the same");
  const Tensors losses = three.run([&](const Replica& r) { return mean(w * r.shard(five)); });
  EXPECT_ERROR(losses[0].backward(), GradientError, "ran on a replica");
  const Tensor doubled = 2 * ones({}, {.requires_grad = true});
  EXPECT_ERROR(three.run([&](const Replica&) { doubled.backward(); }), GradientError, "outside the replicas");
  EXPECT_ERROR(three.run([&](const Replica&) { three.run([](const Replica&) {}); }), ValueError,
               "run by a replica");
  EXPECT_ERROR(three.run([](const Replica& r) { r.broadcast(ones({}), 3); }), ValueError, "expected 0 to 2");
  EXPECT_ERROR(three.reduce(Reduction::sum, {five}), ValueError, "each of 3 replicas");
}

TEST(MirroredStrategy, OneReplicaIsTheCallingThreadAndAddsNoKernel) {
  mirrored(1).run([caller = std::this_thread::get_id()](const Replica& replica) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_EQ(replica.count(), 1);
  });
  const auto kernels = [](const nn::Strategy& strategy) {
    const nn::Trainer trainer(nn::Sequential{nn::Dense(2), nn::BatchNorm()}, nn::SGD(), nn::mse,
                              {.strategy = strategy});
    trainer.train_on_batch({ones({4, 2}), ones({4, 2})});
    return trainer.recordings()[0].text;
  };
  EXPECT_EQ(kernels(mirrored(1)), kernels({}));
}

TEST(MirroredStrategy, TakesEveryGpuOrElseTheCpu) {
  EXPECT_EQ(distributed::MirroredStrategy().replicas(), default_device().is_cpu() ? 1 : gpus().count);
}

TEST(MirroredStrategy, CpuReplicasShareOutTheThreads) {
  set_thread_count(5);
  const distributed::MirroredStrategy two({.devices = {Device::cpu(), Device::cpu()}});
  EXPECT_EQ(two.run([](const Replica&) { return thread_count(); }), (std::vector{2, 2}));
  EXPECT_EQ(thread_count(), 5);
}

TEST(MirroredStrategy, BadOptionsAreExplained) {
  using distributed::MirroredStrategy;
  EXPECT_ERROR(MirroredStrategy({.replicas = 0}), ValueError, "got 0 replicas");
  EXPECT_ERROR(MirroredStrategy({.devices = {Device::cpu()}, .replicas = 1}), ValueError, "both");
  EXPECT_ERROR(MirroredStrategy({.devices = {Device::cpu(), Device::cuda()}}), ValueError, "only GPUs");
  EXPECT_ERROR(MirroredStrategy({.devices = {Device::cuda(), Device::cuda()}}), ValueError, "cuda:0 twice");
  EXPECT_ERROR(MirroredStrategy({.devices = {Device::cuda(63)}}), DeviceError, "cuda:63");
  EXPECT_ERROR(MirroredStrategy({.timeout = {}}), ValueError, "timeout");
}

}  // namespace
}  // namespace tare::test
