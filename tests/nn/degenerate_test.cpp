// Degenerate inputs still give the right answer.
#include <cmath>

#include "support/models.h"

namespace tare::test {
namespace {

TEST(Degenerate, BatchNormOfOneSampleGivesItsBiasAndKeepsTheMovingVariance) {
  const nn::BatchNorm norm({.momentum = 0.5});
  const nn::Training training;
  const Tensor x = tensor({2, -6, 4, 8}, {1, 4}).set_requires_grad();
  const Tensor y = norm(x);
  sum(y * counting({4})).backward();
  EXPECT_EQ(values(y), Values(4));
  EXPECT_EQ(values(x.grad()), Values(4));
  EXPECT_EQ(values(norm.buffers()[0].parameter.value()), (Values{1, -3, 2, 4}));
  EXPECT_EQ(values(norm.buffers()[1].parameter.value()), Values(4, 1));
}

TEST(Degenerate, BatchNormOfNothingButPaddingChangesNothing) {
  const nn::BatchNorm norm;
  const nn::Training training;
  EXPECT_EQ(values(norm(with_lengths(ones({2, 3, 1}), Tensor::from({0, 0})))), Values(6));
  EXPECT_EQ(all_weights(norm), (Values{1, 0, 0, 1}));
}

TEST(Degenerate, ALargeMeanDoesNotSpoilAVariance) {
  // Each value is exact in float32, but its square is not. In both directions the deviation is 1.
  const Tensor signs = tile(tensor({-1, 1, -1, 1, 1, -1, 1, -1}, {2, 4}), {500, 1});
  const Tensor x = signs + 1e6;
  const nn::Training training;
  const nn::BatchNorm batch({.momentum = 0, .epsilon = 1e-12});
  for (const nn::Layer& layer :
       std::vector<nn::Layer>{batch, nn::LayerNorm({.epsilon = 1e-12}), nn::Normalization().adapt(x)}) {
    EXPECT_TRUE(near(values(layer(x)), values(signs), 4 * 0x1p-23));
  }
  EXPECT_TRUE(near(values(batch.buffers()[1].parameter.value()), Values(4, 1000.0 / 999), 8 * 0x1p-23));
}

TEST(Degenerate, NormalizationShiftsAConstantChannelAndRefusesWhatItCannotKnow) {
  const Tensor table = Tensor::from({0.1, 1.0, 0.1, 3.0, 0.1, 2.0}, {3, 2});
  const nn::Normalization layer({float64});
  EXPECT_ERROR(layer(ones({1, 2})), ValueError, "adapt()");
  EXPECT_ERROR(layer.adapt(table / Tensor::from({1, 0})), ValueError, "channel 1", "NaN");
  EXPECT_TRUE(
      near(values(layer.adapt(table)(tensor({1.1, 3}, {1, 2}, float64))), {1, std::sqrt(1.5)}, rounding));
}

TEST(Degenerate, AnEmptySequenceKeepsItsState) {
  const nn::LSTM lstm(3, {.num_layers = 2, .bidirectional = true});
  for (const Tensor& x : {with_lengths(ones({2, 4, 2}), Tensor::from({0, 0})), ones({2, 0, 2})}) {
    const Tensor initial = random_normal({2, 4, 6}, {.requires_grad = true});
    const auto [sequence, state] = lstm.run(x, initial);
    EXPECT_EQ(values(sequence), Values(sequence.elements()));
    EXPECT_EQ(values(state), values(initial));
    (sum(sequence) + sum(state)).backward();
    EXPECT_EQ(values(initial.grad()), Values(48, 1));
    for (const nn::NamedParameter& named : lstm.parameters())
      EXPECT_EQ(sum(abs(named.parameter.value().grad())).item<double>(), 0) << named.name;
  }
}

TEST(Degenerate, AQueryWithNothingToAttendToGetsZeros) {
  const auto check = [](const nn::AttentionLayer& attention) {
    const Tensor x = random_normal({2, 3, 4}, {.requires_grad = true});
    for (const Tensor& memory : {with_lengths(x, Tensor::from({0, 0})), slice(x, 1, {.stop = 0})}) {
      const auto [output, weights] = attention.attend(x, memory);
      EXPECT_EQ(values(output), Values(24));
      EXPECT_EQ(values(weights), Values(weights.elements()));
      EXPECT_EQ(values(grad(sum(output), {x})[0]), Values(24));
    }
  };
  check(nn::Attention());
  check(nn::AdditiveAttention());
  check(nn::MultiHeadAttention(2, 3));
}

TEST(Degenerate, AnEmptyBagGivesZeros) {
  for (const nn::Combiner combiner : {nn::Combiner::mean, nn::Combiner::sum, nn::Combiner::max}) {
    const nn::EmbeddingBag bag(3, 1, combiner,
                               {.mask_zero = true, .weights = Tensor::from({5, -6, -7}, {3, 1})});
    EXPECT_EQ(values(bag(tensor({0, 0, 0, 2}, {2, 2}, int64))), (Values{0, -7}));
    EXPECT_EQ(values(bag(zeros({2, 0}, {int64}))), Values(2));
  }
}

TEST(Degenerate, WithAllTargetsIgnoredTheLossIsZeroAndNothingMoves) {
  const nn::Dense model(3);
  const nn::Trainer trainer(model, nn::Adam(), nn::CrossEntropy({.label_smoothing = 0.1, .ignore_class = -1}),
                            {.metrics = {nn::accuracy, nn::perplexity, nn::top_k_accuracy(2)}});
  model(ones({1, 2}));
  const Values before = all_weights(model);
  const nn::Scores scores = trainer.train_on_batch({host_normal({2, 2}, float32), Tensor::from({-1, -1})});
  EXPECT_EQ(to_string(scores), "loss 0.000  accuracy 0.000  perplexity 1.000  top_2_accuracy 0.000");
  EXPECT_EQ(all_weights(model), before);
}

TEST(Degenerate, HugeLogitsGiveExactLossesAndBoundedGradients) {
  const auto check = [](const nn::Loss& loss, const Tensor& target, double expected, const Values& slopes) {
    const Tensor logits = tensor({0x1p100, -0x1p100}, {1, 2}).set_requires_grad();
    const Tensor value = loss.mean(logits, target);
    EXPECT_EQ(value.item<double>(), expected);
    EXPECT_EQ(values(grad(value, {logits})[0]), slopes);
  };
  check(nn::cross_entropy, tensor({0}, int64), 0, {0, 0});
  check(nn::cross_entropy, tensor({1}, int64), 0x1p101, {1, -1});
  check(nn::cross_entropy, tensor({0.5, 0.5}, {1, 2}), 0x1p100, {0.5, -0.5});
  check(nn::CrossEntropy({.label_smoothing = 0.5}), tensor({0}, int64), 0x1p99, {0.25, -0.25});
  check(nn::binary_cross_entropy, tensor({0, 0}, {1, 2}), 0x1p99, {0.5, 0});
  check(nn::BinaryCrossEntropy({.class_weight = {2, 4}}), tensor({1, 1}, {1, 2}), 0x1p101, {0, -2});
  EXPECT_EQ(values(nn::cross_entropy(tensor({3, -HUGE_VAL}, {1, 2}), tensor({1, 0}, {1, 2}))), Values{0});

  for (const char* name : {"elu", "selu", "gelu", "silu", "mish", "softplus", "sigmoid"}) {
    const Tensor x = tensor({-1e30, 1e30}).set_requires_grad();
    EXPECT_TRUE(all(isfinite(grad(sum(nn::Activation(name)(x)), {x})[0])).item<bool>()) << name;
  }
  const Tensor saturated = nn::GRU(2)(full({1, 3, 1}, 1e30));
  EXPECT_TRUE(all(abs(saturated) <= 1).item<bool>());
}

TEST(Degenerate, MetricsOfOneClassAreZero) {
  const Tensor logits = tensor({-1, -2});
  for (const nn::Metric& metric : {nn::precision, nn::recall, nn::auc})
    EXPECT_EQ(metric(logits, zeros({2})), 0);
  EXPECT_EQ(nn::accuracy(logits, zeros({2})), 1);
  EXPECT_EQ(nn::top_k_accuracy(1)(full({1, 2}, NAN), zeros({1}, {int64})), 0);
}

}  // namespace
}  // namespace tare::test
