#include <thread>

#include "support/expect.h"

namespace tare::test {
namespace {

Tensor variable(const Values& all) { return tensor(all).set_requires_grad(); }

TEST(Autograd, SumsOverEveryPathAndAcrossCalls) {
  const Tensor x = variable({1, 2});
  for (const double calls : {1, 2}) {
    const Tensor shared = x * x;
    sum(shared * x + shared + x).backward();  // 3x^2 + 2x + 1
    EXPECT_EQ(values(x.grad()), (Values{6 * calls, 17 * calls}));
  }
  x.clear_grad();
  EXPECT_FALSE(x.grad().defined());
}

TEST(Autograd, VariablesNeverShareAGradient) {
  const Tensor a = variable({1});
  const Tensor b = variable({1});
  const Tensor seed = tensor({3});
  (a + b).backward(seed);
  a.grad() *= 2;
  EXPECT_EQ(values(b.grad()), Values{3});
  EXPECT_EQ(values(seed), Values{3});
}

TEST(Autograd, NoGradAndDetachStopTheGraph) {
  const Tensor x = variable({3});
  (x.detach() * x).backward();
  EXPECT_EQ(values(x.grad()), Values{3});

  const NoGrad scope;
  EXPECT_FALSE((x * 2).requires_grad());
  EXPECT_ERROR((x * 2).backward(), GradientError, "NoGrad");
  std::thread([&] { EXPECT_TRUE((x * 2).requires_grad()); }).join();
}

TEST(Autograd, FreesSavedTensorsAsItGoes) {
  constexpr std::size_t layers = 16;
  constexpr Bytes each = 16_KiB;
  const Tensor x = zeros({4096}, {.requires_grad = true});
  const Bytes start = memory::stats().live;
  Bytes live_at_first_layer;
  Tensor y = x.detach().clone();
  attach_gradient("probe", {&x, 1}, {&y, 1}, [&](const Tensors& g) {
    live_at_first_layer = memory::stats().live;
    return g;
  });
  for (std::size_t i = 0; i < layers; ++i) y = tanh(y);
  y = sum(y);
  EXPECT_GE(memory::stats().live - start, Bytes(layers * each.count()));
  y.backward();
  EXPECT_LT(live_at_first_layer - start, each + each);  // Only the gradient in flight.
}

TEST(Autograd, KeepsOnlyWhatTheWantedGradientsRead) {
  const Tensor x = zeros({4096}, {.requires_grad = true});
  const Bytes start = memory::stats().live;
  const Tensor y = sum((x + 1) * 2 - 3);
  EXPECT_LT(memory::stats().live - start, 1_KiB);
}

TEST(Autograd, ASecondPassNeedsARetainedGraph) {
  const Tensor x = variable({2});
  const Tensor y = x * x;
  y.backward({.retain_graph = true});
  y.backward();
  EXPECT_EQ(values(x.grad()), Values{8});
  EXPECT_ERROR(y.backward(), GradientError, "retain_graph");
}

TEST(Autograd, NoticesASavedTensorChangedInPlace) {
  const Tensor x = variable({1, 2});
  const Tensor other = variable({5});
  const Tensor factor = tensor({3, 4});
  const Tensor y = sum(x * factor) + other;
  factor[0] += 1;  // Through a view.
  EXPECT_ERROR(y.backward(), GradientError, "multiply", "changed in place", "[2]");
  EXPECT_FALSE(other.grad().defined()) << "a failed pass leaves no partial gradients";

  const Tensor result = exp(x);
  result += 1;
  EXPECT_ERROR(sum(result).backward(), GradientError, "exp", "changed in place");
}

TEST(Autograd, FollowsWritesInPlaceOrRefusesThem) {
  const Tensor x = variable({2});
  const Tensor total = zeros({1});
  total += x * 3;
  total *= total;
  total.backward();
  EXPECT_EQ(values(x.grad()), Values{36});

  EXPECT_ERROR(x += 1, GradientError, "NoGrad");
  const Tensor rows = zeros({2, 1});
  EXPECT_ERROR(rows[0].copy_from(x), GradientError, "stack");
  EXPECT_FALSE((x * 2).fill(1).requires_grad());
  const NoGrad scope;
  x -= 1;
  EXPECT_EQ(values(x), Values{1});
  EXPECT_TRUE(x.requires_grad());
}

TEST(Autograd, HandlesAnyDepthWithoutRecursion) {
  constexpr int depth = 200000;  // A stack frame for each would overflow 8 MiB.
  const Tensor x = Tensor::from({0.0}).set_requires_grad();
  for (const bool differentiate : {true, false}) {
    Tensor y = x;
    for (int i = 0; i < depth; ++i) y = i % 1000 == 0 ? y + x : reshape(y, {1});
    if (differentiate) y.backward();
  }
  EXPECT_EQ(x.grad().item<int>(), 1 + depth / 1000);
}

TEST(Autograd, FlowsThroughCastsAndDevices) {
  const Tensor x = Tensor::from({1.0, 2.0}).set_requires_grad();
  sum(square(x.to(float32).to(default_device()))).backward();
  EXPECT_EQ(x.grad().dtype(), float64);
  EXPECT_EQ(x.grad().device(), Device::cpu());
  EXPECT_EQ(values(x.grad()), (Values{2, 4}));
}

TEST(Autograd, ExplainsMisuse) {
  const Tensor x = variable({1, 2});
  EXPECT_ERROR((x * 2).backward(), ShapeError, "one element");
  EXPECT_ERROR((x * 2).backward(ones({3})), GradientError, "[3]", "[2]");
  EXPECT_ERROR((x * 2).set_requires_grad(false), GradientError, "multiply", "detach");
  EXPECT_ERROR(ones({1}, {int32}).set_requires_grad(), TypeError, "int32");
}

}  // namespace
}  // namespace tare::test
