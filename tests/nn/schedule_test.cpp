#include <cmath>

#include "support/expect.h"

namespace tare::test {
namespace {

void expect_rates(const nn::Schedule& schedule, const Values& steps, const Values& expected) {
  Values rates;
  for (const double step : steps) rates.push_back(schedule(full({}, step, {float64})).item<double>());
  EXPECT_TRUE(near(rates, expected, 4 * 0x1p-52 * std::ranges::max(expected)));
}

TEST(Schedule, FollowsItsDefinition) {
  expect_rates(nn::exponential_decay(8, 10, 0.25), {0, 5, 20}, {8, 4, 0.5});
  expect_rates(nn::exponential_decay(8, 49, 0.25, {.staircase = true}), {48, 49, 97, 98}, {8, 2, 2, 0.5});
  expect_rates(nn::cosine_decay(8, 6), {0, 2, 3, 6, 9}, {8, 6, 4, 0, 0});
  expect_rates(nn::cosine_decay(2, 6, {.alpha = 0.5, .warmup_target = 8, .warmup_steps = 3}),
               {0, 1, 3, 5, 9, 99}, {2, 4, 8, 7, 4, 4});
  expect_rates(nn::polynomial_decay(9, 4, {.end_learning_rate = 1, .power = 2}), {0, 2, 4, 6}, {9, 3, 1, 1});
  expect_rates(nn::polynomial_decay(9, 4, {.end_learning_rate = 1, .cycle = true}), {0, 4, 6, 8},
               {9, 1, 3, 1});
  expect_rates(nn::piecewise_constant_decay({2, 5}, {0.3, 0.2, 0.1}), {0, 2, 3, 5, 6},
               {0.3, 0.3, 0.2, 0.2, 0.1});
}

TEST(Schedule, ARecordedStepFollowsItAndItsReplacement) {
  const nn::SGD sgd({.learning_rate = [](const Tensor& step) { return step + 1; }});
  const Tensor w = zeros({1}, {.requires_grad = true});
  const auto step = compile([&] {
    (-w).backward();
    sgd.step({w});
  });
  const auto move = [&] {
    const auto before = w.item<double>(), promised = sgd.learning_rate();
    step();
    EXPECT_EQ(w.item<double>() - before, promised);
    return promised;
  };
  for (const double rate : {1, 2, 3, 4}) EXPECT_EQ(move(), rate);
  EXPECT_EQ(step.recordings().size(), 1);

  for (const double rate : {0.5, 0.25}) {
    sgd.set_learning_rate(rate);
    EXPECT_EQ(move(), rate);
    EXPECT_EQ(step.recordings().size(), 2);
  }
  sgd.set_learning_rate(nn::piecewise_constant_decay({6}, {8, 16}));
  EXPECT_EQ(move(), 8);
  EXPECT_EQ(move(), 16);
  EXPECT_EQ(step.recordings().size(), 3);
}

TEST(Schedule, RefusesBadSettings) {
  EXPECT_ERROR(nn::exponential_decay(1, 0, 0.5), ValueError, "exponential_decay", "0 decay_steps");
  EXPECT_ERROR(nn::cosine_decay(1, 5, {.warmup_steps = 2}), ValueError, "warmup_target");
  EXPECT_ERROR(nn::polynomial_decay(-1, 5), ValueError, "initial rate");
  EXPECT_ERROR(nn::piecewise_constant_decay({1}, {1}), ValueError, "expected 2");
  EXPECT_ERROR(nn::piecewise_constant_decay({3, 3}, {1, 1, 1}), ValueError, "3 after 3");
  EXPECT_ERROR(nn::SGD({.learning_rate = nn::Schedule()}), ValueError, "empty function");

  const Tensor w = ones({1}, {.requires_grad = true});
  (w * 2).backward();
  EXPECT_ERROR(nn::SGD({.learning_rate = [](const Tensor&) { return ones({2}); }}).step({w}), ShapeError,
               "schedule", "[2]");
  EXPECT_EQ(values(w), Values{1});
}

}  // namespace
}  // namespace tare::test
