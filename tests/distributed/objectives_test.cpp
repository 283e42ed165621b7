// Tests losses, layers and optimizers that could behave differently on a slice of a batch. Each must give the
// same result as on one device.
#include "support/replicas.h"

namespace tare::test {
namespace {

constexpr std::int64_t samples = 9;

nn::Dense dense(std::int64_t units) { return nn::Dense(units, {.dtype = float64}); }
nn::Layer layer_of(std::function<Tensor(const Tensor&)> function) { return nn::Lambda(std::move(function)); }

struct Case {
  nn::Layer model = dense(2);
  nn::Loss loss = nn::mse;
  nn::Optimizer optimizer = nn::SGD({.learning_rate = 0.1, .momentum = 0.5});
  Fields inputs = host_normal({samples, 3});
  Fields targets = host_normal({samples, 2});
  Fields weights = {};
  std::vector<nn::OutputMetric> metrics = {};
};

/// Batches of 7 and of 2, so three replicas have uneven shards and then an empty one.
Values train(const std::function<Case()>& make, const nn::Strategy& strategy) {
  set_seed(1);
  const Case s = make();
  const nn::History history =
      nn::Trainer(s.model, s.optimizer, s.loss, {.metrics = s.metrics, .strategy = strategy})
          .fit(s.inputs, s.targets, {.epochs = 2, .batch_size = 7, .sample_weight = s.weights});
  EXPECT_TRUE(all_alike(strategy, *s.model));
  Values all = all_weights(*s.model);
  std::ranges::copy(all_scores(history), std::back_inserter(all));
  return all;
}

class Objectives : public testing::Test {
 protected:
  void SetUp() override { NEEDS_REPLICAS(3); }
  static void expect_exact(const std::function<Case()>& make) {
    EXPECT_TRUE(near(train(make, mirrored(3)), train(make, {}), rounding));
  }
};

TEST_F(Objectives, SampleWeightsAndIgnoredTargets) {
  expect_exact([] {
    return Case{.loss = nn::CrossEntropy({.ignore_class = 2, .class_weight = {0.5, 3}}),
                .targets = host_labels({samples}, 3),
                .weights = abs(host_normal({samples})),
                .metrics = {nn::accuracy, nn::perplexity}};
  });
}

TEST_F(Objectives, MetricsThatAreNoMeans) {
  expect_exact([] {
    return Case{.loss = nn::binary_cross_entropy,
                .targets = host_labels({samples, 2}, 2),
                .metrics = {nn::precision, nn::auc, nn::Metric("rms", [](const Tensor& y, const Tensor& t) {
                              return sqrt(mean(square(y - t)));
                            })}};
  });
}

TEST_F(Objectives, ALossWithTensorsThatItHasCaptured) {
  expect_exact([] {
    const Tensor table = tensor({1, 2, 3, 4}, {2, 2}, float64);
    return Case{.loss = [table, row = table[1]](const Tensor& y, const Tensor& t) {
      return sum(square(matmul(y, table) / 10 - t) * sqrt(row) + table[0] * ones({2}, like(row)), -1);
    }};
  });
}

TEST_F(Objectives, AScalarLossOfSumsOverTheBatch) {
  expect_exact([] {
    return Case{.loss = [](const Tensor& y, const Tensor& t) {
      return 1 - 2 * sum(y * t) / (sum(square(y)) + sum(square(t)));
    }};
  });
}

TEST_F(Objectives, ALossForEachSampleThatUsesTheOthers) {
  expect_exact([] {
    return Case{.loss = [](const Tensor& y, const Tensor& t) {
      return sum(square(y - mean(y, 0) - t) / (1 + var(y, 0, {.ddof = 1})), -1);
    }};
  });
}

TEST_F(Objectives, AContrastiveLossThatGathers) {
  expect_exact([] {
    return Case{.loss = [](const Tensor& y, const Tensor& t) {
      return logsumexp(matmul(t, transpose(nn::current_replica().gather(y))), -1) - sum(y * t, -1);
    }};
  });
}

TEST_F(Objectives, NoiseAddedLossesAndPenalties) {
  expect_exact([] {
    const nn::Layer noisy = layer_of([](const Tensor& x) {
      nn::add_loss(0.1 * mean(square(x)));
      nn::add_loss(0.1 * sum(abs(x), -1));
      return x + random_normal(x.shape(), like(x)) + random_uniform({5}, like(x));
    });
    return Case{.model = nn::Sequential{nn::Dense(5, {.kernel_regularizer = nn::l2(0.1), .dtype = float64}),
                                        noisy, dense(2)}};
  });
}

TEST_F(Objectives, TheSamplesAreFollowedThroughViewsAndJoins) {
  const std::function<Tensor(const Tensor&)> statistics[] = {
      [](const Tensor& x) { return mean(concat({x, 2 * x}, 0), 0); },
      [](const Tensor& x) { return mean(mean(stack({x, 2 * x}, 0), 0), 0); },
      [](const Tensor& x) { return mean(stack({x, 2 * x}, 0)[1], 0); },
      [](const Tensor& x) { return mean(tile(x, {2, 1}), 0) + mean(repeat(x, 3, 0), 0); },
      [](const Tensor& x) { return mean(tare::tanh(transpose(x)), 1); },
      [](const Tensor& x) { return mean(matmul(ones({2, 2}, like(x)), transpose(x)), 1); },
      [](const Tensor& x) { return sum(x, 0) / sum(sequence_mask(x)); },
      [](const Tensor& x) {
        const Tensor by_time = matmul(stack({x, 2 * x, 3 * x}, 0), ones({2, 2}, like(x)));
        return mean(max(by_time, 0), 0) + sum(mean(softmax(by_time, 0) * by_time, {1, 2}));
      }};
  for (const auto& statistic : statistics) {
    SCOPED_TRACE(&statistic - statistics);
    const nn::Layer centred = layer_of([&](const Tensor& x) { return x - statistic(x) / 10; });
    for (const std::int64_t count : {samples, std::int64_t{8}}) {
      expect_exact([&] {
        return Case{.model = nn::Sequential{dense(2), centred},
                    .inputs = host_normal({count, 3}),
                    .targets = host_normal({count, 2})};
      });
    }
  }
}

TEST_F(Objectives, NoiseOfAFixedShapeIsNotTakenForThatOfSamples) {
  expect_exact([] {
    const nn::Layer noisy = layer_of([](const Tensor& x) {
      const Tensor each = reshape(random_normal({2 * x.shape()[0], 1}, like(x)), {-1, 2});
      return x + each + random_uniform({1}, like(x)) + sum(random_normal({2, 2}, like(x)), 0);
    });
    return Case{.model = nn::Sequential{dense(2), noisy}};
  });
}

TEST_F(Objectives, AValueThatOneReplicaReadsMakesAllEager) {
  set_verbosity(LogLevel::error);
  expect_exact([] {
    return Case{.loss = [](const Tensor& y, const Tensor& t) {
      const Tensor loss = mean(square(y - t));
      if (nn::current_replica().index() == 0) loss.item<double>();
      return loss;
    }};
  });
}

TEST_F(Objectives, DropoutOnAFlattenedBatch) {
  expect_exact([] {
    const nn::Layer folded = layer_of(
        [](const Tensor& x) { return reshape(dropout(reshape(x, {-1, 3}), 0.5), {x.shape()[0], 9}); });
    const nn::Layer flat = layer_of([](const Tensor& x) { return reshape(x, {x.shape()[0], -1}); });
    return Case{.model = nn::Sequential{dense(9), folded, flat, dense(2)}};
  });
}

TEST_F(Objectives, BatchNormOfPaddedSequencesWithALargeMean) {
  expect_exact([] {
    return Case{.model = nn::Sequential{nn::BatchNorm({.momentum = 0.9, .dtype = float64}),
                                        nn::GlobalAveragePool(), dense(2)},
                .inputs = with_lengths(100 + host_normal({samples, 4, 3}), 1 + host_labels({samples}, 4))};
  });
}

TEST_F(Objectives, SparseRowsWithClippingAndASchedule) {
  expect_exact([] {
    return Case{
        .model =
            nn::Sequential{nn::EmbeddingBag(50, 3, nn::Combiner::mean, {.sparse = true, .dtype = float64}),
                           dense(2)},
        .optimizer =
            nn::AdamW({.learning_rate = nn::cosine_decay(0.1, 4), .epsilon = 1e-3, .global_clipnorm = 0.1}),
        .inputs = host_labels({samples, 4}, 12)};
  });
}

TEST_F(Objectives, AFrozenPartAndCustomSteps) {
  const auto run = [](const nn::Strategy& strategy) {
    set_seed(1);
    const nn::Sequential model{dense(4), dense(2)};
    model.freeze("0");
    const nn::SGD sgd({.learning_rate = 0.1});
    const auto step = [=](const data::Batch& batch) {
      const Tensor errors = square(model(Tensor(batch.inputs)) - Tensor(batch.targets));
      const Tensor loss = sqrt(mean(errors)) + sum(square(model.parameters()[2].parameter.value()));
      loss.backward();
      sgd.step(model);
      return Fields{{"loss", loss}, {"each", sum(errors, -1)}};
    };
    Values all =
        all_scores(nn::Trainer(model, {.train = step}, {.strategy = strategy})
                       .fit(host_normal({samples, 3}), host_normal({samples, 2}), {.batch_size = 7}));
    std::ranges::copy(all_weights(model), std::back_inserter(all));
    return all;
  };
  EXPECT_TRUE(near(run(mirrored(3)), run({}), rounding));
}

TEST_F(Objectives, OtherOpsThatMixSamplesAreRefusedByName) {
  const std::pair<std::string, std::function<Tensor(const Tensor&)>> cases[] = {
      {"max", [](const Tensor& x) { return x - max(x, 0); }},
      {"norm", [](const Tensor& x) { return x / norm(x); }},
      {"softmax", [](const Tensor& x) { return softmax(x, 0); }},
      {"cumsum", [](const Tensor& x) { return cumsum(x, 0); }},
      {"sort", [](const Tensor& x) { return sort(x, 0); }},
      {"subtract", [](const Tensor& x) { return sum(expand_dims(x, 0) - expand_dims(x, 1), 1); }},
      {"scatter_add",
       [](const Tensor& x) { return x + scatter_add(zeros({1, 2}, like(x)), (0 * x).to(int64), x, 0); }},
      {"tril", [](const Tensor& x) { return tril(x); }},
      {"logsumexp", [](const Tensor& x) { return x - logsumexp(x, 0); }},
      {"max", [](const Tensor& x) { return x - max(2 * transpose(x), 1); }},
      {"matmul", [](const Tensor& x) { return matmul(matmul(x, transpose(x)), x); }},
      {"matmul", [](const Tensor& x) { return matmul(x, matmul(transpose(x), x)); }}};
  for (const auto& mixing : cases) {
    const auto make = [&] { return Case{.model = nn::Sequential{dense(2), layer_of(mixing.second)}}; };
    EXPECT_ERROR(train(make, mirrored(3)), ValueError, mixing.first + ": it would mix the samples", "gather",
                 "in layer 1", "on replica");
  }
  const auto one_each = [](const nn::Replica& r) { softmax(r.shard(ones({3, 2})), 0); };
  EXPECT_ERROR(mirrored(3).run(one_each), ValueError, "softmax: it would mix");
}

TEST_F(Objectives, BatchNormCanKeepToItsReplica) {
  const nn::BatchNorm norm({.momentum = 0, .epsilon = 1e-30, .dtype = float64, .synchronized = false});
  const nn::Strategy two = mirrored(2);
  const Tensor x = Tensor::from({1.0, 3.0, 10.0, 30.0}, {4, 1});
  const nn::Training training;
  const Tensors y = two.run([&](const nn::Replica& replica) { return norm(replica.shard(x)); });
  EXPECT_TRUE(near(values(two.reduce(nn::Reduction::concat, y)), {-1, 1, -1, 1}, rounding));
  // Weight, bias, and the mean and the unbiased variance of all four.
  EXPECT_TRUE(near(all_weights(norm), {1, 0, 11, (100 + 64 + 1 + 361) / 3.0}, rounding));
  EXPECT_TRUE(all_alike(two, norm));
}

}  // namespace
}  // namespace tare::test
