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

TEST(Grad, NeedsAGraphForASecondDerivative) {
  const Tensor x = tensor({2}).set_requires_grad();
  const Tensor slope = grad(x * x * x, {x})[0];
  EXPECT_ERROR(grad(slope, {x}), GradientError, "create_graph", "detach()");
  EXPECT_ERROR(square(slope).backward(), GradientError, "create_graph");
  (slope.detach() * x).backward();
  EXPECT_EQ(values(x.grad()), Values{12});
  EXPECT_ERROR(grad(x * 2, {x, ones({1})}), GradientError, "input 1");
}

Tensor slope_of(const Tensor& y, const Tensor& x) { return grad(sum(y), {x}, {.create_graph = true})[0]; }

TEST(Grad, GivesDerivativesOfAnyOrderEvenWithinNoGrad) {
  const NoGrad no_grad;
  const EnableGrad enable_grad;
  const Tensor x = tensor({2}).set_requires_grad();
  Tensor y = pow(x, 3);
  for (const double expected : {12, 12, 6, 0, 0}) EXPECT_EQ(values(y = slope_of(y, x)), Values{expected});
}

TEST(Grad, SecondDerivativesHoldWhereElementsAreZeroOrHuge) {
  const Tensor x = tensor({0, 3, 0, 5}).set_requires_grad();
  EXPECT_EQ(values(slope_of(slope_of(prod(x), x), x)), (Values{15, 0, 15, 0}));
  const Tensor origin = zeros({3}, {.requires_grad = true});
  EXPECT_EQ(values(slope_of(slope_of(norm(origin) + sum(pow(origin, 0)), origin), origin)), Values(3));
  const Tensor far = tensor({-200, 200}).set_requires_grad();
  EXPECT_EQ(values(slope_of(slope_of(nn::silu(far) + nn::gelu_tanh(far), far), far)), Values(2));
}

/// Squares `x`. The gradient is correct, but is not itself differentiable with respect to `x`.
Tensor opaque_square(const Tensor& x, const Decomposition& decomposition) {
  Tensor y = square(x.detach());
  attach_gradient(
      "opaque_square", {&x, 1}, {&y, 1},
      [twice = 2 * x.detach()](const Tensors& g) { return Tensors{g[0] * twice}; }, decomposition);
  return y;
}

TEST(Grad, RefusesACustomOpWithoutADecompositionByName) {
  const Tensor x = tensor({3}).set_requires_grad();
  EXPECT_ERROR(slope_of(opaque_square(x, {}), x), GradientError, "opaque_square has no second derivative");
  const Tensor y = opaque_square(x, [](const Tensors& in) { return Tensors{in[0] * in[0]}; });
  EXPECT_EQ(values(slope_of(slope_of(y * x, x), x)), Values{18});
  const Tensor h = opaque_square(x, {});  // grad() stops at `h`, before this op.
  grad(h * h, {h}, {.create_graph = true})[0].backward();
  EXPECT_EQ(values(x.grad()), Values{12});
}

}  // namespace
}  // namespace tare::test
