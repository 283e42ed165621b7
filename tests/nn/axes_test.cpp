// Losses, metrics and weight loading identify an axis by its meaning, never by its size.
#include <cmath>

#include "support/files.h"
#include "support/models.h"

namespace tare::test {
namespace {

nn::Lambda identity_layer() {
  return nn::Lambda([](const Tensor& x) { return x; });
}

TEST(AxesInScores, AMeanOfCrossEntropyLeavesThePaddingOut) {
  const Tensor labels = pad_sequences({{1, 1, 1}, {1}}).to(default_device());
  const Tensor logits = broadcast_to(tensor({0, 10}), {2, 3, 2});
  const double each = std::log1p(std::exp(-10));
  EXPECT_NEAR(mean(cross_entropy(logits, labels)).item<double>(), each, 1e-6);
  EXPECT_NEAR(mean(cross_entropy(reshape(logits, {6, 2}), flatten(labels))).item<double>(), each, 1e-6);
}

TEST(AxesInScores, ALossForEachAnchorIsNotMaskedByTheBoxes) {
  const Tensor anchors = tensor({1, 2, 6}, {1, 3});
  const Tensor boxes = with_lengths(tensor({1, 9, 9}, {1, 3}), Tensor::from({1}));
  const auto distances = [](const Tensor& guess, const Tensor& target) {
    return abs(expand_dims(guess, 2) - expand_dims(target, 1));
  };
  const nn::Loss nearest_box = [&](const Tensor& guess, const Tensor& target) {
    return min(distances(guess, target), 2);
  };
  const nn::Loss all_pairs = distances;
  EXPECT_EQ(nearest_box.mean(anchors, boxes).item<double>(), (0 + 1 + 5) / 3.0);
  EXPECT_EQ(all_pairs.mean(anchors, boxes).item<double>(), (0 + 1 + 5) / 3.0);
  EXPECT_EQ(nn::Metric(nearest_box)(anchors, boxes), (0 + 1 + 5) / 3.0);
}

TEST(AxesInScores, ALossOfYourOwnGetsNoNanGradientFromPaddedTargets) {
  const Tensor guess = tensor({2, 4}, {1, 2}).set_requires_grad();
  const nn::Loss relative = [](const Tensor& y, const Tensor& target) { return y / target; };
  relative.mean(guess, with_lengths(tensor({2, 7}, {1, 2}), Tensor::from({1}))).backward();
  EXPECT_EQ(values(guess.grad()), (Values{0.5, 0}));
}

TEST(AxesInScores, OneHotTargetsFromPaddedBatchAreClasses) {
  const Tensor classes = arange(10, {.device = Device::cpu()});
  const Tensor always_first = 10 * one_hot(classes * 0, 10) - 5;
  const nn::Lambda first_step([](const Tensor& x) { return select(x, 1, 0); });
  const auto batches = data::from_tensors(expand_dims(always_first, 1), one_hot(classes, 10)).padded_batch(5);
  const nn::Trainer trainer(first_step, nn::SGD(), nn::cross_entropy, {.metrics = {nn::accuracy}});
  EXPECT_DOUBLE_EQ(trainer.evaluate(batches)["accuracy"], 0.1);
}

TEST(AxesInScores, MetricsTakeTheOutputsForWhatTheLossDoes) {
  const Tensor x = tensor({-3, -2, -4, -1, -2, -5, 3, -1}, {4, 2, 1}), y = tensor({0, 0, 0, 1}, {4, 1});
  const nn::Sequential model{nn::sigmoid, nn::GlobalMaxPool()};
  const nn::Loss stated = nn::BinaryCrossEntropy({.from_logits = false});
  const nn::Loss wrapped = [&](const Tensor& guess, const Tensor& target) {
    return 2 * stated(guess, target);
  };
  const nn::Loss own(
      "own", [](const Tensor& guess, const Tensor& target) { return abs(guess - target); },
      nn::OutputKind::binary_probabilities);
  for (const nn::Loss& loss : {stated, wrapped, own, nn::mse}) {
    const nn::Trainer trainer(model, nn::SGD(), loss, {.metrics = {nn::accuracy, nn::precision, nn::auc}});
    const nn::Scores scores = trainer.evaluate(x, y);
    for (const char* name : {"accuracy", "precision", "auc"}) EXPECT_EQ(scores[name], 1) << name;
  }
  const nn::Trainer of_classes(identity_layer(), nn::SGD(), nn::CrossEntropy({.from_logits = false}),
                               {.metrics = {nn::perplexity}});
  EXPECT_NEAR(of_classes.evaluate(tensor({0.25, 0.75}, {1, 2}), Tensor::from({0}))["perplexity"], 4, 1e-5);
}

TEST(AxesInPicking, PositionsMayRunThroughFlattenedSequences) {
  const Tensor x = with_lengths(tensor({1, 2, 3, 4, 5, 6}, {2, 3, 1}), Tensor::from({3, 2}));
  const Tensor last = arange(2) * 3 + x.lengths().to(x.device()) - 1;
  EXPECT_EQ(values(take(reshape(x, {-1, 1}), last)), (Values{3, 5}));
  EXPECT_EQ(values(take_along_axis(flatten(x), last, 0)), (Values{3, 5}));
}

TEST(AxesInPicking, AWriteToTheEndsOfSequencesIsRefusedRatherThanLost) {
  const Tensor x = with_lengths(ones({2, 3}), Tensor::from({3, 2}));
  EXPECT_ERROR(select(x, 1, -1).fill(0), ValueError, "a copy", "clone()");
  EXPECT_ERROR(flip(x, 1) += 1, ValueError, "a copy");
  select(x, 1, 0).fill(0);
  EXPECT_EQ(sum(x).item<int>(), 3);
}

TEST(AxesInPicking, AttentionWeightsArePaddedAlongBothAxes) {
  const Tensor x = with_lengths(ones({1, 5, 2}), Tensor::from({2}));
  EXPECT_EQ(mean(nn::Attention().attend(x, x).weights).item<double>(), 0.5);
  EXPECT_EQ(mean(nn::MultiHeadAttention(2, 2).attend(x, x).weights).item<double>(), 0.5);
}

struct FlatteningNet : nn::Module {
  explicit FlatteningNet(Tensor (*to_rows)(const Tensor&)) : to_rows(to_rows) {}
  Tensor forward(const Tensor& x) const override { return dense(relu(to_rows(max_pool2d(conv(x), 2)))); }

  Tensor (*to_rows)(const Tensor&);
  nn::Conv2D conv = add("0", nn::Conv2D(3, 1));
  nn::Dense dense = add("4", nn::Dense(2));
};

TEST(AxesInWeights, ADenseFromPytorchRefusesImagesThatWereFlattenedChannelsLast) {
  const Folder folder;
  const std::string path = folder.path() + "/net.safetensors";
  const Tensor x = random_normal({2, 4, 4, 1});
  const nn::Sequential original{nn::Conv2D(3, 1), nn::MaxPool2D(2), nn::Flatten(), nn::relu, nn::Dense(2)};
  const Values expected = values(original(x));
  nn::save(original, path, {.layout = nn::Layout::pytorch});

  const FlatteningNet channels_first([](const Tensor& y) { return flatten(transpose(y, {0, 3, 1, 2}), 1); });
  nn::load(channels_first, path, {.layout = nn::Layout::pytorch});
  EXPECT_TRUE(near(values(channels_first(x)), expected, tolerance_for(expected, float32, 12)));

  const FlatteningNet channels_last([](const Tensor& y) { return flatten(y, 1); });
  nn::load(channels_last, path, {.layout = nn::Layout::pytorch});
  nn::save(channels_last, folder.path() + "/converted.safetensors");
  EXPECT_ERROR(channels_last(x), ValueError, "comes from PyTorch", "transpose(x, {0, 3, 1, 2})");
  nn::load(channels_last, folder.path() + "/converted.safetensors");
  EXPECT_ERROR(channels_last(x), ValueError, "comes from PyTorch");
  EXPECT_THROW(nn::save(channels_last, path, {.layout = nn::Layout::pytorch}), Error);
}

}  // namespace
}  // namespace tare::test
