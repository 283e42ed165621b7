// Padding never affects a result.
#include <cmath>

#include "support/models.h"

namespace tare::test {
namespace {

Tensor ragged() { return Tensor::from({7, 0, 4, 1, 6}); }

/// Returns the same sequences in a batch that is `extra` steps wider, whose padding was NaN.
Tensor widened(const Tensor& x, std::int64_t extra) {
  std::vector<Margin> margins(x.rank());
  margins[1].after = extra;
  return with_lengths(pad(x, margins, is_floating(x.dtype()) ? Scalar(NAN) : Scalar(-100)), x.lengths());
}

/// Returns a model with every kind of layer that mixes positions. Each follows a layer that leaves non-zero
/// values in the padding.
nn::Sequential everything(const nn::Layer& last) {
  set_seed(3);
  const auto dense = [] { return nn::Dense(4, {.bias_initializer = nn::constant(1), .dtype = float64}); };
  return {dense(),
          nn::Conv1D(4, 3, {.strides = 2, .padding = Padding::same, .dtype = float64}),
          nn::BatchNorm({.dtype = float64}),
          dense(),
          nn::Conv1DTranspose(4, 3, {.strides = 2, .dtype = float64}),
          dense(),
          nn::MaxPool1D(2, {.padding = Padding::same}),
          nn::UpSampling1D(2),
          dense(),
          nn::AveragePool1D(3, {.strides = 1, .padding = Padding::same}),
          nn::LayerNorm({.dtype = float64}),
          nn::MultiHeadAttention(2, 2, {.dtype = float64}),
          nn::GRU(3, {.num_layers = 2, .bidirectional = true, .return_sequences = true, .dtype = float64}),
          dense(),
          last};
}

std::vector<std::function<nn::Layer()>> endings() {
  return {[] { return nn::GlobalMaxPool(); }, [] { return nn::GlobalAveragePool(); },
          [] { return nn::LSTM(2, {.bidirectional = true, .dtype = float64}); }};
}

TEST(Padding, EachSequenceOfASequentialGetsWhatItWouldAlone) {
  const Tensor x = with_lengths(host_normal({5, 7, 2}), ragged()).to(default_device());
  for (const auto& ending : endings()) {
    const nn::Sequential model = everything(ending());
    const Tensor together = model(widened(x, 2));
    for (int row = 0; row < 5; ++row) {
      const auto length = ragged()[row].item<int>();
      const Values alone =
          length == 0 ? Values(4) : values(model(expand_dims(slice(x[row], 0, {.stop = length}), 0)));
      EXPECT_TRUE(near(values(together[row]), alone, rounding)) << row;
    }
  }
}

TEST(Padding, TrainingDoesNotDependOnItsWidthAndOneRecordingServesAllLengths) {
  const Tensor x = host_normal({5, 7, 2});
  const Tensor y = host_labels({5}, 4);
  const auto train = [&](std::int64_t extra, Execution execution) {
    const nn::Sequential model = everything(nn::GlobalAveragePool());
    const nn::Trainer trainer(model, nn::SGD(), nn::cross_entropy, {.compile = {execution}});
    for (const Tensor& lengths : {ragged(), flip(ragged(), 0), 7 - ragged(), 0 * ragged()})
      trainer.train_on_batch({widened(with_lengths(x, lengths), extra), y});
    EXPECT_EQ(trainer.recordings().size(), execution == Execution::recorded ? 1 : 0);
    return all_weights(model);
  };
  EXPECT_TRUE(near(train(3, Execution::recorded), train(0, Execution::eager), rounding));
}

TEST(Padding, ZerosAtTheEndOfIdsReachTheLossAndTheMetrics) {
  const nn::Sequential model{nn::Embedding(5, 3, {.mask_zero = true, .dtype = float64}),
                             nn::LSTM(4, {.return_sequences = true, .dtype = float64}),
                             nn::Dense(3, {.dtype = float64})};
  const nn::Trainer trainer(model, nn::SGD(), nn::cross_entropy, {.metrics = {nn::accuracy, nn::perplexity}});
  const Tensor ids = Tensor::from({4, 2, 1, 3, 0, 0}, {2, 3});
  const nn::Scores scores = trainer.evaluate(ids, Tensor::from({0, 1, 2, 2, -100, 77}, {2, 3}));

  const Tensor logits = concat(
      {trainer.predict(Tensor::from({4, 2, 1}, {1, 3}))[0], trainer.predict(Tensor::from({3}, {1, 1}))[0]});
  const Tensor labels = Tensor::from({0, 1, 2, 2});
  const auto loss = mean(cross_entropy(logits, labels)).item<double>();
  EXPECT_NEAR(scores["loss"], loss, rounding);
  EXPECT_NEAR(scores["perplexity"], std::exp(loss), rounding);
  EXPECT_EQ(scores["accuracy"], mean(argmax(logits, 1) == labels).item<double>());
  EXPECT_EQ(values(trainer.predict(ids).lengths()), (Values{3, 1}));
  EXPECT_ERROR(trainer.predict(Tensor::from({0, 2, 1}, {1, 3})), IndexError, "padding must come last");
}

TEST(Padding, LengthsFollowWhatKeepsPositionsAndNothingElse) {
  const Tensor x = with_lengths(ones({3, 3, 3}), Tensor::from({2, 0, 3}));
  for (const Tensor& y : {2 * x + ones({3}), concat({ones({3, 3, 1}), x}, -1), matmul(x, ones({3, 5})),
                          sum(x, 2), select(x, 2, 0), softmax(x), dropout(x, 0.5), x.to(float64),
                          x.to(Device::cpu()), reshape(x, {3, 3, 1, 3}), one_hot(x.to(int64), 2),
                          pad(x, {{}, {}, {1, 0}}), flip(x, 1), tile(x, {2}), repeat(x, 2, 2), cumsum(x, 2),
                          sort(x), topk(x, 1).indices, sum(reshape(x, {3, 3, 3, 1, 1}), {2, 4})}) {
    EXPECT_EQ(values(y.lengths()), (Values{2, 0, 3}));
  }
  for (const Tensor& y : {sum(x, 1), swapaxes(x, 0, 1), swapaxes(x, 1, 2), x[0], select(x, 1, 0),
                          flatten(x, 1), with_lengths(x, {})})
    EXPECT_FALSE(y.lengths().defined());
  EXPECT_EQ(values(flip(x, 0).lengths()), (Values{3, 0, 2}));
  EXPECT_EQ(values(take(x, tensor({2, 2, 1}, int64)).lengths()), (Values{3, 3, 0}));
  EXPECT_EQ(values(concat({x, ones({1, 3, 3})}).lengths()), (Values{2, 0, 3, 3}));
  EXPECT_EQ(values(slice(x, 1, {.start = 1}).lengths()), (Values{1, 0, 2}));
  EXPECT_EQ(values(slice(x, 1, {.step = 2}).lengths()), (Values{1, 0, 2}));
  EXPECT_EQ(values(split(x, {2}, 1)[0].lengths()), (Values{2, 0, 2}));
  EXPECT_EQ(values(concat({ones({3, 1, 3}), x}, 1).lengths()), (Values{3, 1, 4}));
  EXPECT_EQ(values(pad(x, {{1, 0}, {2, 0}, {}}).lengths()), (Values{0, 4, 2, 5}));
  EXPECT_EQ(values(pad(x, {{}, {0, 2}, {}}).lengths()), (Values{4, 2, 5}));
  EXPECT_ERROR(concat({x, x}, 1), ValueError, "in the middle");
  EXPECT_ERROR(nn::Conv2D(1, 1)(expand_dims(x, 3)), ValueError, "padded batch");
  EXPECT_EQ(values(sequence_mask(x)), (Values{1, 1, 0, 0, 0, 0, 1, 1, 1}));
}

TEST(Padding, AnInfinityThereReachesNoGradient) {
  const Tensor x = log(with_lengths(2 + random_uniform({2, 3, 2}), Tensor::from({3, 1})));
  const nn::Loss relative = [](const Tensor& guess, const Tensor& target) {
    return abs(guess - target) / target;
  };
  for (const nn::Layer& layer : std::vector<nn::Layer>{nn::Dense(2), nn::GRU(2, {.return_sequences = true}),
                                                       nn::Attention({.use_scale = true})}) {
    relative.mean(layer(x), x).backward();
    for (const nn::NamedParameter& named : layer->parameters())
      EXPECT_TRUE(all(isfinite(named.parameter.value().grad())).item<bool>());
  }
}

TEST(Padding, ScoresOfTokensDoNotDependOnTheBatchSize) {
  const nn::Lambda costly([](const Tensor& x) {
    nn::add_loss(x);
    return x;
  });
  const Tensor x = pad_sequences({{0}, {1, 1, 1}}).to(float32);
  for (const int size : {1, 2})
    EXPECT_EQ(nn::Trainer(costly, nn::SGD(), nn::mse).evaluate(x, x, {size})["loss"], 0.75);
  EXPECT_EQ(nn::binary_accuracy(ones({2, 3}), x.to(default_device())), 0.75);
  EXPECT_ERROR(nn::accuracy(ones({2, 3}), x.to(default_device())), IndexError, "binary_accuracy");
}

TEST(Padding, LengthsGoIntoAndOutOfARecording) {
  const auto pool = compile([](const Tensor& x) { return max_pool1d(x, 2); });
  EXPECT_EQ(values(pool(with_lengths(ones({2, 4, 1}), Tensor::from({4, 1}))).lengths()), (Values{2, 0}));
  EXPECT_EQ(values(pool(with_lengths(ones({2, 4, 1}), Tensor::from({3, 4}))).lengths()), (Values{1, 2}));
  EXPECT_FALSE(pool(ones({2, 4, 1})).lengths().defined());
  EXPECT_EQ(pool.recordings().size(), 2);
}

TEST(Padding, DataSetsAndPredictionsKeepLengths) {
  const Tensor ids = pad_sequences({{4, 8, 15}, {}, {16}});
  EXPECT_EQ(values(ids), (Values{4, 8, 15, 0, 0, 0, 16, 0, 0}));
  EXPECT_EQ(values(pad_sequences(Tensors{tensor({1}), tensor({2, 3})})), (Values{1, 0, 2, 3}));
  std::vector<Values> samples;
  for (const data::Batch& sample : data::from_tensors(ids)) samples.push_back(values(sample.inputs));
  EXPECT_EQ(samples, (std::vector<Values>{{4, 8, 15}, {}, {16}}));
  const Tensor y = nn::predict(nn::Lambda([](const Tensor& x) { return x + 1; }), ids, {.batch_size = 2});
  EXPECT_EQ(values(y), (Values{5, 9, 16, 0, 0, 0, 17, 0, 0}));
  EXPECT_EQ(values(y.lengths()), (Values{3, 0, 1}));
}

TEST(Padding, AnErrorOfConv1dQuotesTheCallersShape) {
  EXPECT_ERROR(conv1d(ones({2, 3, 4}), ones({1, 5, 4})), ShapeError, "conv1d", "[2, 3, 4]");
}

TEST(Padding, BadLengthsAreRefused) {
  EXPECT_ERROR(with_lengths(ones({2, 3}), Tensor::from({1, 4})), IndexError, "length 4", "0 to 3");
  EXPECT_ERROR(with_lengths(ones({2, 3}), Tensor::from({1, -1})), IndexError, "length -1");
  EXPECT_ERROR(with_lengths(ones({2, 3}), Tensor::from({1})), ShapeError, "one for each sequence");
  EXPECT_ERROR(with_lengths(ones({2, 3}), Tensor::from({1.0, 2.0})), TypeError, "integers");
  const nn::Loss scalar = [](const Tensor& guess, const Tensor& target) { return mean(guess - target); };
  EXPECT_ERROR(scalar.mean(ones({2, 3}), with_lengths(ones({2, 3}), Tensor::from({1, 2}))), ShapeError,
               "a scalar");
  EXPECT_ERROR(nn::Dense(1)(with_lengths(ones({2, 3}), Tensor::from({1, 2}))), ShapeError,
               "would treat its time steps as features");
}

}  // namespace
}  // namespace tare::test
