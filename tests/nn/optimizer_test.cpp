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
  EXPECT_NEAR(small.item<double>(), 0.5, 1e-6);  // Adam's first step has the length of the rate.
}

TEST(Optimizer, RefusesBadSettings) {
  EXPECT_ERROR(nn::SGD({.learning_rate = -1}), ValueError, "learning_rate of -1");
  EXPECT_ERROR(nn::Adam({.beta_2 = 1}), ValueError, "beta_2");
  const Tensor coarse = ones({1}, {.dtype = float16, .requires_grad = true});
  (coarse * 2).backward();
  EXPECT_ERROR(nn::SGD().step({coarse}), TypeError, "float32");
}

}  // namespace
}  // namespace tare::test
