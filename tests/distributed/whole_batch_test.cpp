// A model that uses the size or the order of its batch must either be exact on replicas, or throw.
#include <cmath>

#include <numeric>

#include "support/replicas.h"

namespace tare::test {
namespace {

using Middle = std::function<Tensor(const Tensor&)>;

Values weights_with(const Middle& middle, int replicas, std::int64_t micro_batches = 1) {
  set_seed(0);
  const nn::Sequential model{nn::Dense(4, {.dtype = float64}), nn::Lambda(middle),
                             nn::Dense(1, {.dtype = float64})};
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.1}), nn::mse,
                            {.strategy = mirrored(replicas), .memory = {.micro_batches = micro_batches}});
  const data::Batch batch{host_normal({8, 4, 4}), host_normal({8, 4, 1})};
  for (int step = 0; step < 2; ++step) trainer.train_on_batch(batch);
  return all_weights(model);
}

TEST(WholeBatch, TheSizeOfAShardIsRefusedAndThatOfTheBatchIsExact) {
  NEEDS_REPLICAS(2);
  const Middle by_shape = [](const Tensor& x) { return x - sum(x, 0) / x.shape()[0]; };
  const Middle by_batch_size = [](const Tensor& x) {
    return x - sum(x, 0) / nn::current_replica().batch_size(x);
  };
  EXPECT_ERROR(weights_with(by_shape, 2), ValueError, "divide", "count of samples", "batch_size(x)");
  EXPECT_TRUE(near(weights_with(by_batch_size, 2), weights_with(by_shape, 1), rounding));
}

TEST(WholeBatch, OpsThatMoveSamplesAreRefused) {
  NEEDS_REPLICAS(2);
  const Middle all[] = {[](const Tensor& x) { return x + flip(x, 0); },
                        [](const Tensor& x) { return x - x[0]; },
                        [](const Tensor& x) { return x + take(x, zeros({1}, {int64, x.device()})); },
                        [](const Tensor& x) { return x + flip(random_normal(x.shape(), like(x)), 0); }};
  for (const Middle& middle : all) EXPECT_ERROR(weights_with(middle, 2), ValueError, "would mix the samples");
}

TEST(WholeBatch, RandomNumbersFollowTheSamplesOnAnyAxis) {
  NEEDS_REPLICAS(2);
  const Middle all[] = {
      [](const Tensor& x) { return swapaxes(dropout(swapaxes(x, 0, 1), 0.5), 0, 1); },
      [](const Tensor& x) { return x + swapaxes(random_normal({4, x.shape()[0], 4}, like(x)), 0, 1); },
      [](const Tensor& x) {
        return matmul(x, random_normal({4, 4}, like(x)));
      },  // As many rows as a shard has.
      [](const Tensor& x) { return x * dropout(broadcast_to(ones({4}, like(x)), x.shape()), 0.5); }};
  for (const Middle& middle : all) {
    const Values expected = weights_with(middle, 1);
    EXPECT_TRUE(near(weights_with(middle, 2), expected, rounding));
    EXPECT_TRUE(near(weights_with(middle, 1, 2), expected, rounding));
    EXPECT_TRUE(near(weights_with(middle, 2, 2), expected, rounding));
  }
}

TEST(WholeBatch, TwoViewsMayBeJoinedAlongTheBatchAndSplitAgain) {
  NEEDS_REPLICAS(2);
  const Middle twins = [](const Tensor& x) {
    const Tensors halves = split(tanh(concat({x, x + random_normal(x.shape(), like(x))})), 2);
    return halves[0] * halves[1];
  };
  EXPECT_TRUE(near(weights_with(twins, 2), weights_with(twins, 1), rounding));
}

TEST(WholeBatch, ATableThatIsBuiltOnFirstUseDoesNotRuleOutMicroBatches) {
  const auto cached = [] {
    return [table = std::make_shared<Tensor>()](const Tensor& x) {
      if (!table->defined()) *table = sin(arange(4, {float64, x.device()}));
      return x + *table;
    };
  };
  EXPECT_TRUE(near(weights_with(cached(), 1, 2), weights_with(cached(), 1), rounding));
}

void expect_exact_when_split(const Middle& middle) {
  const Values expected = weights_with(middle, 1);
  EXPECT_TRUE(near(weights_with(middle, 3), expected, rounding));
  EXPECT_TRUE(near(weights_with(middle, 1, 3), expected, rounding));
  EXPECT_TRUE(near(weights_with(middle, 2, 2), expected, rounding));
}

TEST(WholeBatch, ARangeOverTheSamplesCountsThoseOfTheBatch) {
  NEEDS_REPLICAS(3);
  expect_exact_when_split(
      [](const Tensor& x) { return x / reshape(arange(1, x.shape()[0] + 1, 1, {float64}), {-1, 1, 1}); });
  expect_exact_when_split([](const Tensor& x) {
    const Tensor positions = arange(x.shape()[0]) * 16 + argmax(flatten(x, 1), 1);
    return x * reshape(take(flatten(x), positions), {-1, 1, 1});
  });
  expect_exact_when_split([](const Tensor& x) {
    return x * reshape(take(flatten(x), arange(x.shape()[0]) * 16 + 3), {-1, 1, 1});
  });
  const Middle from_a_fixed_place = [](const Tensor& x) {
    return x * take(flatten(x), full({}, 3, {int64}));
  };
  EXPECT_ERROR(weights_with(from_a_fixed_place, 2), ValueError, "would mix the samples");
  const Middle from_the_first = [](const Tensor& x) {
    return x * reshape(take(flatten(x), argmax(flatten(x, 1), 1)), {-1, 1, 1});
  };
  EXPECT_ERROR(weights_with(from_the_first, 2), IndexError, "points into another", "gather");
}

TEST(WholeBatch, AttentionTakesHeadsThatWereMergedWithTheBatchBehindTime) {
  NEEDS_REPLICAS(5);
  const Middle attention = [](const Tensor& x) {
    const std::int64_t batch = x.shape()[0];
    const Tensor merged = swapaxes(reshape(swapaxes(x, 0, 1), {4, batch * 2, 2}), 0, 1);
    const Tensor heads = swapaxes(reshape(merged, {batch, 2, 4, 2}), 1, 2);
    return reshape(dot_product_attention(heads, heads, heads), x.shape());
  };
  // Two of the replicas have a single sample.
  EXPECT_TRUE(near(weights_with(attention, 5), weights_with(attention, 1), rounding));
}

TEST(WholeBatch, GatheringAndReadingValuesKeepTheComparison) {
  NEEDS_REPLICAS(3);
  const auto all_of = [](const Tensor& x) { return nn::current_replica().gather(x); };
  const auto total_of = [](const Tensor& x) {
    const Values all = values(x);
    return std::reduce(all.begin(), all.end());
  };
  const Middle by_count = [](const Tensor& x) { return x / x.shape()[0]; };
  const Middle refused[] = {[&](const Tensor& x) { return by_count(x + max(all_of(x), 0)); },
                            [&](const Tensor& x) { return x * sum(by_count(x)).item<double>(); },
                            [&](const Tensor& x) { return x * total_of(x); }};
  for (const Middle& middle : refused)
    EXPECT_ERROR(weights_with(middle, 2), ValueError, "would change the result");
  const Middle exact[] = {
      [&](const Tensor& x) {
        return x + max(all_of(x), 0) + random_normal({4, x.shape()[0], 1, 4}, like(x))[1];
      },
      [&](const Tensor& x) { return dropout(x * std::tanh(total_of(all_of(x))), 0.5); },
      [&](const Tensor& x) { return x * Tensor::from(values(tanh(x)), x.shape()).to(x.device()); }};
  for (const Middle& middle : exact)
    EXPECT_TRUE(near(weights_with(middle, 3), weights_with(middle, 1), rounding));
}

struct Counting : nn::Module {
  Tensor forward(const Tensor& x) const override {
    if (!table.defined()) table = sin(arange(4, {float64}));
    ++calls;
    const Tensor y = first(x) + table;
    return last(calls % 2 == 0 ? tanh(y) : y / calls);
  }

  nn::Dense first = add("first", nn::Dense(4, {.dtype = float64})),
            last = add("last", nn::Dense(1, {.dtype = float64}));
  mutable int calls = 0;
  mutable Tensor table;
};

TEST(WholeBatch, TheMembersOfAModelChangeOnceInAStep) {
  NEEDS_REPLICAS(3);
  const auto train = [](int replicas, std::int64_t micro_batches) {
    set_seed(0);
    const Counting model;
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 0.1}), nn::mse,
                              {.strategy = mirrored(replicas), .memory = {.micro_batches = micro_batches}});
    const data::Batch batch{host_normal({8, 4}), host_normal({8, 1})};
    for (int step = 0; step < 5; ++step) trainer.train_on_batch(batch);
    EXPECT_EQ(model.calls, 5);
    return all_weights(model);
  };
  const Values expected = train(1, 1);
  EXPECT_TRUE(near(train(3, 1), expected, rounding));
  EXPECT_TRUE(near(train(1, 3), expected, rounding));
  EXPECT_TRUE(near(train(2, 2), expected, rounding));
}

TEST(WholeBatch, ACounterThatAllReplicasCaptureIsRefused) {
  NEEDS_REPLICAS(2);
  const nn::Dense model(1);
  const nn::SGD sgd;
  std::atomic<int> calls = 0;
  const auto accumulate = [&](const data::Batch& batch) {
    const Tensor loss = nn::mse.mean(model(batch.inputs), batch.targets);
    loss.backward();
    if (++calls % 4 == 0) sgd.step(model);
    return Fields{{"loss", loss}};
  };
  const nn::Trainer trainer(model, {.train = accumulate, .optimizers = {sgd}}, {.strategy = mirrored(2)});
  EXPECT_THROW(trainer.fit(ones({32, 1}), ones({32, 1}), {.batch_size = 4}), Error);
}

TEST(WholeBatch, AMemberThatReplicasWouldShareIsRefused) {
  NEEDS_REPLICAS(2);
  struct Remembering : nn::Module {
    nn::Dense dense = add("dense", nn::Dense(1));
    mutable Tensor last;
    Tensor forward(const Tensor& x) const override { return last = dense(x); }
  };
  const nn::Trainer trainer(Remembering(), nn::SGD(), nn::mse, {.strategy = mirrored(2)});
  EXPECT_ERROR(trainer.train_on_batch({ones({4, 1}), ones({4, 1})}), ValueError, "stores values",
               "add_loss()");
}

}  // namespace
}  // namespace tare::test
