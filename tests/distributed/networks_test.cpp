// Whole networks on several replicas, against one device without a strategy.
#include "support/files.h"
#include "support/replicas.h"

namespace tare::test {
namespace {

constexpr std::int64_t batch_size = 9, sample_count = 2 * batch_size + 2, steps = 20;

struct Task {
  nn::Layer model;
  Fields inputs, targets;
};

Task cnn(DType dtype) {
  const nn::Sequential model{nn::Conv2D(4, 3, {.use_bias = false, .dtype = dtype}),
                             nn::BatchNorm({.momentum = 0.8, .dtype = dtype}),
                             nn::relu,
                             nn::MaxPool2D(2),
                             nn::Flatten(),
                             nn::Dropout(0.3),
                             nn::Dense(3, {.dtype = dtype})};
  return {model, host_normal({sample_count, 8, 8, 1}, dtype), host_labels({sample_count}, 3)};
}

struct Seq2Seq : nn::Module {
  static constexpr std::int64_t tokens = 7, units = 3;
  explicit Seq2Seq(DType dtype) : dtype(dtype) {}

  Fields forward(const Fields& in) const override {
    const auto [memory, state] = encoder.run(dropout(source(in["source"])));
    const Tensor read = decoder.run(dropout(target(in["so_far"])), state).sequence;
    return logits(concat({read, attention(read, memory)}, -1));
  }

  DType dtype;
  nn::Embedding source = add(
      "source", nn::Embedding(tokens, units,
                              {.embeddings_initializer = nn::normal(0, 1), .sparse = true, .dtype = dtype}));
  nn::Embedding target = add(
      "target", nn::Embedding(tokens, units, {.embeddings_initializer = nn::normal(0, 1), .dtype = dtype}));
  nn::GRU encoder = add("encoder", nn::GRU(units, {.num_layers = 2, .dropout = 0.2, .dtype = dtype}));
  nn::GRU decoder = add("decoder", nn::GRU(units, {.num_layers = 2, .dropout = 0.2, .dtype = dtype}));
  nn::Attention attention = add("attention", nn::Attention({.dropout = 0.1}));
  nn::Dropout dropout = add("dropout", nn::Dropout(0.2));
  nn::Dense logits = add("logits", nn::Dense(tokens, {.dtype = dtype}));
};

Task seq2seq(DType dtype) {
  const auto ragged = [](const Tensor& lengths, std::int64_t longest) {
    return with_lengths(host_labels({sample_count, longest}, Seq2Seq::tokens), lengths);
  };
  const Tensor lengths = 1 + host_labels({sample_count}, 4);
  return {Seq2Seq(dtype),
          {{"source", ragged(1 + host_labels({sample_count}, 5), 5)}, {"so_far", ragged(lengths, 4)}},
          ragged(lengths, 4)};
}

struct Transformer : nn::Module {
  explicit Transformer(DType dtype) : dtype(dtype) {}

  Tensor forward(const Tensor& ids) const override {
    const Tensor x = tokens(ids);
    return logits(x + attention(norm(x), {.use_causal_mask = true}));
  }

  DType dtype;
  nn::Embedding tokens =
      add("tokens", nn::Embedding(7, 4, {.embeddings_initializer = nn::normal(0, 1), .dtype = dtype}));
  nn::LayerNorm norm = add("norm", nn::LayerNorm({.dtype = dtype}));
  nn::MultiHeadAttention attention = add(
      "attention", nn::MultiHeadAttention(2, 3, {.dropout = 0.3, .dtype = dtype, .num_key_value_heads = 1}));
  nn::Dense logits = add("logits", nn::Dense(7, {.dtype = dtype}));
};

Task transformer(DType dtype) {
  const Tensor lengths = 1 + host_labels({sample_count}, 5);
  const auto ragged = [&] { return with_lengths(host_labels({sample_count, 5}, 7), lengths); };
  return {Transformer(dtype), ragged(), ragged()};
}

class Networks : public testing::TestWithParam<Task (*)(DType)> {
 protected:
  static Task task(DType dtype) {
    set_seed(1);
    return GetParam()(dtype);
  }

  /// Weights, then scores, then predictions. Every third batch has 2 samples.
  static Values train(const nn::Strategy& strategy, Execution execution = Execution::recorded) {
    const auto [model, inputs, targets] = task(float64);
    const nn::Trainer trainer(
        model, nn::Adam({.learning_rate = 0.01, .epsilon = 1e-3}), nn::cross_entropy,
        {.metrics = {nn::accuracy}, .strategy = strategy, .compile = {.execution = execution}});
    const nn::History history =
        trainer.fit(inputs, targets, {.epochs = steps, .batch_size = batch_size, .max_steps = steps});
    EXPECT_TRUE(all_alike(strategy, *model));

    Values all = all_weights(*model);
    for (const Values& more :
         {all_scores(history), all_scores({{trainer.evaluate(inputs, targets, {batch_size})}}),
          values(trainer.predict(inputs, {batch_size}))}) {
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }
};

TEST_P(Networks, TwentyStepsInFloat64GiveTheSameWeights) {
  const Values expected = train({});
  for (const int replicas : replica_counts())
    EXPECT_TRUE(near(train(mirrored(replicas)), expected, rounding)) << replicas << " replicas";
}

TEST(MicroBatches, DropTheSameAttentionWeightsAsTheWholeBatch) {
  const auto train = [](int micro_batches) {
    set_seed(1);
    const auto [model, inputs, targets] = transformer(float64);
    nn::Trainer(model, nn::SGD({.learning_rate = 0.5}), nn::cross_entropy,
                {.memory = {.micro_batches = micro_batches}})
        .train_on_batch({inputs, targets});
    return all_weights(*model);
  };
  EXPECT_TRUE(near(train(3), train(1), rounding));
}

TEST_P(Networks, EagerStepsDoSoToo) {
  NEEDS_REPLICAS(3);
  EXPECT_TRUE(near(train(mirrored(3), Execution::eager), train({}, Execution::eager), rounding));
}

TEST_P(Networks, OneStepInFloat32GivesTheSameGradients) {
  for (const std::int64_t size : {batch_size, std::int64_t{2}}) {
    const auto gradients = [&](const nn::Strategy& strategy) {
      const auto [model, inputs, targets] = task(float32);
      const data::Batch whole = *data::from_tensors(inputs, targets).batch(size).begin();
      const std::vector<Values> each = strategy.run([&whole, &network = model](const nn::Replica& replica) {
        const nn::Training training;
        const data::Batch batch = replica.shard(whole);
        nn::cross_entropy.mean(network(batch.inputs), batch.targets).backward();
        Values all;
        for (const nn::NamedParameter& named : network->parameters())
          std::ranges::copy(values(named.parameter.value().grad()), std::back_inserter(all));
        return all;
      });
      EXPECT_EQ(std::ranges::count(each, each[0]), strategy.replicas());
      return each[0];
    };
    const Values expected = gradients({});
    // Gradients are below 1, and each is a sum of terms that went through a few dozen roundings.
    for (const int replicas : replica_counts())
      EXPECT_TRUE(near(gradients(mirrored(replicas)), expected, 32 * 0x1p-23)) << replicas << " for " << size;
  }
}

INSTANTIATE_TEST_SUITE_P(Mirrored, Networks, testing::Values(cnn, seq2seq, transformer),
                         [](const auto& test) {
                           return std::string((std::array{"Cnn", "Seq2Seq", "Transformer"})[test.index]);
                         });

TEST(SavedWeights, GoFromOneNumberOfReplicasToAnother) {
  NEEDS_REPLICAS(3);
  const Folder folder;
  const std::string file = folder.path() + "/weights";
  const Task first = cnn(float64);
  const auto fit = [&](const nn::Layer& model, const nn::Strategy& strategy) {
    nn::Trainer(model, nn::SGD(), nn::cross_entropy, {.strategy = strategy, .seed = 5})
        .fit(first.inputs, first.targets, {.batch_size = batch_size, .shuffle = false});
  };
  fit(first.model, mirrored(3));
  nn::save(*first.model, file);

  // One of them has replicas already, which must all get what is loaded.
  const nn::Layer fresh = cnn(float64).model, used = cnn(float64).model;
  const nn::Strategy two = mirrored(2);
  fit(used, two);
  fit(first.model, {});
  for (const nn::Layer& model : {fresh, used}) {
    nn::load(*model, file);
    fit(model, two);
    EXPECT_TRUE(near(all_weights(*model), all_weights(*first.model), rounding));
    EXPECT_TRUE(all_alike(two, *model));
  }
}

}  // namespace
}  // namespace tare::test
