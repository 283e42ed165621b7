#include <cmath>

#include "support/expect.h"

namespace tare::test {
namespace {

/// Five steps on sum(sin(w) + w^2) from (1, -2, 0.5). The expected values are PyTorch 2.16's, in float64.
void expect_steps(const std::function<nn::Optimizer()>& make, const Values& expected) {
  for (const DType dtype : {float64, float32}) {
    const nn::Optimizer optimizer = make();
    const Tensor w = tensor({1, -2, 0.5}, dtype).set_requires_grad();
    for (int i = 0; i < 5; ++i) {
      sum(sin(w) + w * w).backward();
      optimizer.step({w});
    }
    EXPECT_TRUE(near(values(w), expected, 5 * 4 * (dtype == float64 ? 0x1p-52 : 0x1p-23)));
  }
}

TEST(Optimizer, SgdMatchesPyTorch) {
  expect_steps([] { return nn::SGD({.learning_rate = 0.1}); },
               {0.03834242739059936, -0.764492744821158, -0.163721489086248});
  expect_steps([] { return nn::SGD({.learning_rate = 0.1, .momentum = 0.9}); },
               {-1.2130393632176946, 0.8261645978674291, -1.0129403199097733});
  expect_steps([] { return nn::SGD({.learning_rate = 0.1, .momentum = 0.9, .nesterov = true}); },
               {-0.9880185825258105, 0.27508376010936403, -0.8173929363538386});
}

TEST(Optimizer, AdamMatchesPyTorch) {
  expect_steps(
      [] { return nn::Adam({.learning_rate = 0.1, .beta_1 = 0.8, .beta_2 = 0.95, .epsilon = 0.01}); },
      {0.5064040772010785, -1.5075903045352266, 0.012205585241757785});
}

/// One weight's update, written plainly. It keeps its state in what it captures.
using Formula = std::function<double(double weight, double gradient, int step)>;

/// Twenty steps on sum(sin(w) + w^2), eager and recorded, with enough weights for vectors and a remainder.
void expect_formula(const std::function<nn::Optimizer()>& make, const Formula& formula) {
  constexpr int steps = 20;
  Values start, expected;
  for (const Formula& own : std::vector(37, formula)) {
    double w = start.emplace_back(0.125 * static_cast<double>(start.size()) - 2);
    for (int step = 1; step <= steps; ++step) w = own(w, std::cos(w) + 2 * w, step);
    expected.push_back(w);
  }
  for (const DType dtype : {float64, float32}) {
    const nn::Optimizer optimizer = make();
    const Tensor w = tensor(start, dtype).set_requires_grad();
    const auto step = [&] {
      sum(sin(w) + w * w).backward();
      optimizer.step({w});
    };
    const auto recorded = compile(step);
    for (int i = 0; i < steps; ++i) i % 2 == 0 ? recorded() : step();
    EXPECT_TRUE(near(values(w), expected, steps * 4 * (dtype == float64 ? 0x1p-52 : 0x1p-23)));
  }
}

TEST(Optimizer, AdamWDecaysApartFromTheGradient) {
  expect_formula([] { return nn::AdamW({.learning_rate = 0.01}); },
                 [m = 0.0, v = 0.0](double w, double g, int t) mutable {
                   m += (g - m) * (1 - 0.9);
                   v += (g * g - v) * (1 - 0.999);
                   const double root = std::sqrt(v / (1 - std::pow(0.999, t)));
                   return w - 0.01 * (0.004 * w + m / (1 - std::pow(0.9, t)) / (root + 1e-7));
                 });
}

TEST(Optimizer, RmspropFollowsItsFormula) {
  for (const bool centered : {false, true}) {
    for (const double momentum : {0.0, 0.5}) {
      expect_formula(
          [=] {
            return nn::RMSprop({.learning_rate = 0.01,
                                .rho = 0.95,
                                .momentum = momentum,
                                .epsilon = 0.1,
                                .centered = centered});
          },
          [=, mean = 0.0, power = 0.0, velocity = 0.0](double w, double g, int) mutable {
            power += (g * g - power) * 0.05;
            if (centered) mean += (g - mean) * 0.05;
            velocity = momentum * velocity + g / (std::sqrt(power - mean * mean) + 0.1);
            return w - 0.01 * velocity;
          });
    }
  }
}

TEST(Optimizer, CenteredRmspropSurvivesASteadyGradient) {
  const nn::RMSprop rmsprop({.rho = 0.3, .centered = true});
  const Tensor w = zeros({99}, {.requires_grad = true});
  for (int i = 0; i < 30; ++i) {
    sum(w * counting({99}) / 7).backward();
    rmsprop.step({w});
  }
  EXPECT_TRUE(all(isfinite(w)).item<bool>());
}

TEST(Optimizer, AdagradFollowsItsFormula) {
  expect_formula([] { return nn::Adagrad({.learning_rate = 0.1, .epsilon = 0.01, .weight_decay = 0.5}); },
                 [total = 0.1](double w, double g, int) mutable {
                   total += g * g;
                   return 0.95 * w - 0.1 * g / (std::sqrt(total) + 0.01);
                 });
}

TEST(Optimizer, ClipsValuesBeforeTheyReachItsState) {
  expect_formula([] { return nn::SGD({.learning_rate = 0.01, .momentum = 0.5, .clipvalue = 1.5}); },
                 [velocity = 0.0](double w, double g, int) mutable {
                   velocity = velocity / 2 + std::clamp(g, -1.5, 1.5);
                   return w - 0.01 * velocity;
                 });
}

TEST(Optimizer, ClipsNormsSeparatelyOrTogether) {
  const auto moves = [](const nn::SGD& sgd, double scale) {
    const Tensor a = zeros({2}, {.requires_grad = true}),
                 b = zeros({1}, {.dtype = float64, .requires_grad = true});
    (a * tensor({-3 * scale, 4 * scale})).backward(ones({2}));
    (b * 12 * scale).backward();
    compile([&] { sgd.step({a, b}); })();
    return values(concat({a, b.to(float32)}));
  };
  constexpr double rounding = 4 * 0x1p-23 * 12;
  EXPECT_TRUE(near(moves(nn::SGD({.learning_rate = 1, .clipnorm = 6}), 1), {3, -4, -6}, rounding));
  EXPECT_TRUE(near(moves(nn::SGD({.learning_rate = 1, .global_clipnorm = 6.5}), 1), {1.5, -2, -6}, rounding));
  EXPECT_TRUE(
      near(moves(nn::SGD({.learning_rate = 1, .global_clipnorm = 6.5}), 1e30), {1.5, -2, -6}, rounding));
  EXPECT_EQ(moves(nn::SGD({.learning_rate = 1, .global_clipnorm = 14}), 1), (Values{3, -4, -12}));
  EXPECT_EQ(moves(nn::SGD({.learning_rate = 1, .clipnorm = 1}), 0), (Values{0, 0, 0}));
}

TEST(Optimizer, AdamCountsEachParametersOwnUpdates) {
  const nn::Adam adam({.learning_rate = 0.5, .epsilon = 0});
  Tensors early;
  for (int i = 0; i < 300; ++i) early.push_back(zeros({1}, {.requires_grad = true}));  // Several launches.
  const Tensor late = zeros({1}, {.requires_grad = true});
  for (int i = 0; i < 2; ++i) {
    sum(concat(early)).backward();
    adam.step(early);
  }
  (late * 3).backward();
  adam.step({late});
  // With a constant gradient, every bias-corrected step moves by the learning rate.
  EXPECT_TRUE(near(values(concat(early)), Values(300, -1), 8 * 0x1p-23));
  EXPECT_TRUE(near(values(late), {-0.5}, 4 * 0x1p-23));
}

struct Three : nn::Module {
  nn::Parameter gain = add_parameter("gain", nn::constant(1));
  nn::Parameter in_bias = add_parameter("in_bias", nn::constant(1));
  nn::Parameter out_bias = add_parameter("out_bias", nn::constant(1));
  nn::Parameter spare = add_parameter("spare", nn::constant(1));
  Tensor forward(const Tensor& x) const override { return x + gain({1}) + in_bias({1}) + out_bias({1}); }
};

TEST(Optimizer, TheFirstGroupThatMatchesDecides) {
  const Three model;
  const nn::SGD sgd({.learning_rate = 0.25,
                     .weight_decay = 1,
                     .groups = {{.pattern = "in_*", .learning_rate_scale = 0.5},
                                {.pattern = "*bias", .weight_decay = 0},
                                {"spare"}}});
  model(ones({1})).backward();
  sgd.step(model);
  EXPECT_EQ(values(model.gain.value()), Values{1 - 0.25 - 0.25});
  EXPECT_EQ(values(model.in_bias.value()), Values{1 - 0.125 - 0.125});
  EXPECT_EQ(values(model.out_bias.value()), Values{1 - 0.25});

  model(ones({1})).backward();
  EXPECT_ERROR(nn::SGD({.groups = {{"bias"}}}).step(model), ValueError, "'bias' matches no parameter",
               "'gain'");
  EXPECT_ERROR(nn::SGD({.groups = {{"*"}, {"gain"}}}).step(model), ValueError, "'gain'", "an earlier group");
  EXPECT_ERROR(sgd.step({model.gain.value()}), ValueError, "step(model)");
}

TEST(Optimizer, GivesNoMemoryToAParameterThatOnlyHasAShape) {
  const Three model;
  {
    const ShapesOnly shapes_only;
    model.spare({1 << 24});
  }
  memory::set_limit(16_MiB);
  model(ones({1})).backward();
  EXPECT_NO_THROW(nn::Adam().step(model));
}

TEST(Optimizer, UsesEachGradientOnceAtTheCurrentRate) {
  const nn::SGD sgd({.learning_rate = 1});
  const Tensor w = tensor({10}).set_requires_grad();
  const Tensor unused = tensor({10}).set_requires_grad();
  (w * 2).backward();
  sgd.step({w, unused, w});
  sgd.set_learning_rate(0.25);
  (w * 2).backward();
  sgd.step({w, unused});
  EXPECT_EQ(values(w), Values{7.5});
  EXPECT_EQ(values(unused), Values{10});
  EXPECT_ERROR(sgd.step({w}), GradientError, "backward()");
}

TEST(Optimizer, RunningOutOfMemoryChangesNothing) {
  const nn::Adam adam({.learning_rate = 0.5, .epsilon = 0});
  const Tensor small = ones({1}, {.requires_grad = true});
  const Tensor large = ones({1 << 19}, {.requires_grad = true});
  (small + sum(large)).backward();
  memory::set_limit(8_MiB);
  EXPECT_ERROR(adam.step({small, large}), OutOfMemory, "optimizer state");
  EXPECT_EQ(values(small), Values{1});
  memory::set_limit(memory::unlimited);
  adam.step({small, large});
  EXPECT_NEAR(small.item<double>(), 0.5, 1e-6);  // Adam's first step moves by the learning rate.
}

TEST(Optimizer, RefusesBadSettings) {
  EXPECT_ERROR(nn::SGD({.learning_rate = -1}), ValueError, "learning_rate of -1");
  EXPECT_ERROR(nn::Adam({.beta_2 = 1}), ValueError, "beta_2");
  EXPECT_ERROR(nn::RMSprop({.rho = 1}), ValueError, "rho");
  EXPECT_ERROR(nn::Adagrad({.initial_accumulator_value = -1}), ValueError, "initial_accumulator_value");
  EXPECT_ERROR(nn::AdamW({.weight_decay = NAN}), ValueError, "weight_decay");
  EXPECT_ERROR(nn::SGD({.clipnorm = 0}), ValueError, "clipnorm of 0");
  EXPECT_ERROR(nn::SGD({.clipnorm = 1, .clipvalue = 1}), ValueError, "both clipnorm and clipvalue");
  EXPECT_ERROR(nn::SGD({.groups = {{"*", -1}}}), ValueError, "learning_rate_scale");
  const Tensor coarse = ones({1}, {.dtype = float16, .requires_grad = true});
  (coarse * 2).backward();
  EXPECT_ERROR(nn::SGD().step({coarse}), TypeError, "float32");
}

}  // namespace
}  // namespace tare::test
