#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Grad, ReachesVariablesAndResultsAndChangesNoGrad) {
  const Tensor x = tensor({1, 2}).set_requires_grad();
  const Tensor unused = ones({3}, {.requires_grad = true});
  const Tensor h = x * x;
  const Tensors g = grad(sum(3 * h + x), {x, h, unused, x});
  EXPECT_EQ(values(g[0]), (Values{7, 13}));
  EXPECT_EQ(values(g[1]), (Values{3, 3}));
  EXPECT_EQ(values(g[2]), Values(3));
  EXPECT_EQ(values(g[3]), values(g[0]));
  EXPECT_FALSE(x.grad().defined());
  EXPECT_EQ(values(grad(x, {x}, {.output_gradient = tensor({5, 6})})[0]), (Values{5, 6}));
}

TEST(Grad, LeavesTheRestOfTheGraphForBackward) {
  const Tensor x = tensor({2}).set_requires_grad();
  const Tensor h = x * x;
  EXPECT_EQ(values(grad(h * h, {h})[0]), Values{8});
  h.backward();
  EXPECT_EQ(values(x.grad()), Values{4});
}

TEST(Grad, RefusesASecondDerivativeByName) {
  const Tensor x = tensor({2}).set_requires_grad();
  const Tensor slope = grad(x * x * x, {x})[0];
  EXPECT_ERROR(grad(slope, {x}), GradientError, "second derivatives", "detach()");
  EXPECT_ERROR(square(slope).backward(), GradientError, "second derivatives");
  (slope.detach() * x).backward();
  EXPECT_EQ(values(x.grad()), Values{12});
  EXPECT_ERROR(grad(x * 2, {x, ones({1})}), GradientError, "input 1");
}

}  // namespace
}  // namespace tare::test
