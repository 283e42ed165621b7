// Losses and metrics on infinite, missing, saturated and equal scores.
#include <cmath>

#include "support/models.h"

namespace tare::test {
namespace {

constexpr double infinite = HUGE_VAL;

Tensor scores_to_train(const Values& scores, const Shape& shape) {
  Tensor x = tensor(scores, shape);
  x.set_requires_grad(true);
  return x;
}

void expect_loss(const Tensor& loss, const Tensor& x, double value, const Values& gradient) {
  loss.backward();
  EXPECT_TRUE(near(values(loss), {value}, 1e-5));
  EXPECT_TRUE(near(values(x.grad()), gradient, 1e-6));
}

TEST(ExtremeScores, ARowThatDoesNotCountMayHoldAnything) {
  for (const double junk : {-infinite, infinite, std::nan("")}) {
    Tensor x = scores_to_train({0, 0, junk, junk}, {2, 2});
    expect_loss(nn::CrossEntropy({.ignore_class = -1}).mean(x, tensor({0, -1}, int64)), x, std::log(2),
                {-0.5, 0.5, 0, 0});
    x = scores_to_train({0, 0, junk, junk}, {1, 2, 2});
    expect_loss(nn::cross_entropy.mean(x, with_lengths(zeros({1, 2}, {int64}), tensor({1}, int64))), x,
                std::log(2), {-0.5, 0.5, 0, 0});
    x = scores_to_train({0, 0, junk, junk}, {2, 2});
    expect_loss(nn::cross_entropy.mean(x, zeros({2}, {int64}), tensor({2, 0})), x, std::log(2),
                {-0.5, 0.5, 0, 0});
  }
}

TEST(ExtremeScores, AWeightOfZeroHidesAMissingTarget) {
  const auto check = [](const nn::Loss& loss, double value, double slope) {
    const Tensor x = scores_to_train({1, 1}, {2});
    expect_loss(loss.mean(x, tensor({3, NAN}), tensor({1, 0})), x, value, {slope, 0});
  };
  check(nn::mse, 2, -2);
  check(nn::mae, 1, -0.5);
  check(nn::huber, 0.75, -0.5);
}

TEST(ExtremeScores, InfiniteLogitsOnTheRightSideCostNothing) {
  Tensor x = scores_to_train({infinite, -infinite}, {2});
  expect_loss(nn::binary_cross_entropy.mean(x, tensor({1, 0})), x, 0, {0, 0});
  for (const Tensor& target : {tensor({0, 1}, int64), tensor({1, 0, 0, 0, 1, 0}, {2, 3})}) {
    x = scores_to_train({infinite, 0, -infinite, 0, 0, -infinite}, {2, 3});
    expect_loss(nn::cross_entropy.mean(x, target), x, std::log(2) / 2, {0, 0, 0, 0.25, -0.25, 0});
  }
}

TEST(ExtremeScores, SaturatedProbabilitiesKeepTheirGradient) {
  const nn::BinaryCrossEntropy binary({.from_logits = false});
  for (const double side : {1, -1}) {
    const Tensor x = scores_to_train({-20 * side}, {1, 1});
    expect_loss(binary.mean(reshape(sigmoid(x), {1}), tensor({side > 0 ? 1.0 : 0.0})), x, 20, {-side});
  }
  const Tensor x = scores_to_train({-200, 0}, {1, 2});
  expect_loss(nn::CrossEntropy({.from_logits = false}).mean(softmax(x), tensor({0}, int64)), x, 200, {-1, 1});

  const nn::Dense model(
      1, {.activation = nn::sigmoid, .use_bias = false, .kernel_initializer = nn::constant(-20)});
  const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1}), binary);
  EXPECT_TRUE(near(trainer.fit(ones({1, 1}), ones({1, 1}), {.epochs = 3})["loss"], {20, 19, 18}, 1e-5));
}

TEST(ExtremeScores, WhatIsNoProbabilityIsRefused) {
  EXPECT_ERROR(nn::binary_cross_entropy(tensor({0, 0}), tensor({-1, 1})), IndexError, "not -1 and 1");
  EXPECT_ERROR(nn::cross_entropy(zeros({2, 1}), ones({2, 1})), ValueError, "binary_cross_entropy");
  EXPECT_ERROR(nn::BinaryCrossEntropy({.from_logits = false})(tensor({3}), tensor({1})), IndexError,
               "from_logits");
}

TEST(ExtremeScores, AucTellsConfidentLogitsApart) {
  for (const double offset : {-9.0, 30.0, -500.0}) {
    EXPECT_EQ(nn::auc(counting({4}) * 2 + offset, tensor({0, 0, 1, 1})), 1);
    EXPECT_EQ(nn::auc(counting({4}) * 2 + offset, tensor({0, 1, 0, 1})), 0.75);
  }
  EXPECT_EQ(nn::auc(tensor({-9, -8, -7, -6}), tensor({0, 0, 1, 1})), 1);
  EXPECT_EQ(nn::AUC({.from_logits = false})(tensor({1e-6, 2e-6, 3e-6, 4e-6}), tensor({0, 0, 1, 1})), 1);
  EXPECT_EQ(nn::auc(tensor({NAN, NAN}), tensor({0, 1})), 0);
}

TEST(ExtremeScores, TiesShareTheCreditAndNaNGetsNone) {
  const Tensor equal = zeros({1, 10}), broken = full({1, 10}, NAN), first = tensor({0}, int64);
  EXPECT_DOUBLE_EQ(nn::accuracy(equal, first), 0.1);
  EXPECT_DOUBLE_EQ(nn::top_k_accuracy(1)(equal, first), 0.1);
  EXPECT_DOUBLE_EQ(nn::top_k_accuracy(3)(equal, first), 0.3);
  EXPECT_EQ(nn::accuracy(broken, first), 0);
  EXPECT_EQ(nn::top_k_accuracy(3)(broken, first), 0);
  EXPECT_EQ(nn::binary_accuracy(tensor({NAN, NAN}), tensor({0, 1})), 0);
}

}  // namespace
}  // namespace tare::test
