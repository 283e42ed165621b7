// Values that the harness does not draw: huge, tiny, infinite, tied and not a number.
#include <cmath>
#include <limits>
#include <numbers>

#include "support/expect.h"

namespace tare::test {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Values gradient(const Values& at, const std::function<Tensor(const Tensor&)>& f) {
  const Tensor x = tensor(at).set_requires_grad();
  sum(f(x)).backward();
  return values(x.grad());
}

TEST(Numerics, FunctionsFollowIeeeAtTheEdges) {
  for (const DType dtype : {float32, float64}) {
    const Tensor x = tensor({-inf, -1000, 0, 1000, inf, nan}, dtype);
    EXPECT_TRUE(near(values(exp(x)), {0, 0, 1, inf, inf, nan}, 0));
    EXPECT_TRUE(near(values(expm1(x)), {-1, -1, 0, inf, inf, nan}, 0));
    EXPECT_TRUE(near(values(sigmoid(x)), {0, 0, 0.5, 1, 1, nan}, 0));
    EXPECT_TRUE(near(values(tanh(x)), {-1, -1, 0, 1, 1, nan}, 2e-7));
    EXPECT_TRUE(near(values(relu(x)), {0, 0, 0, 1000, inf, nan}, 0));
    EXPECT_TRUE(near(values(log(x)), {nan, nan, -inf, std::log(1000), inf, nan}, 1e-6));
    EXPECT_TRUE(near(values(sqrt(x)), {nan, nan, 0, std::sqrt(1000), inf, nan}, 4e-6));
    EXPECT_TRUE(near(values(maximum(1, x)), {1, 1, 1, 1000, inf, nan}, 0));
    EXPECT_TRUE(near(values(minimum(x, 1)), {-inf, -1000, 0, 1, 1, nan}, 0));
    EXPECT_EQ(values(isnan(x)), (Values{0, 0, 0, 0, 0, 1}));
    EXPECT_EQ(values(logical_not(x)), (Values{0, 0, 1, 0, 0, 0}));
    EXPECT_EQ(values(round(tensor({0.5, 1.5, 2.5, -0.5}, dtype))), (Values{0, 2, 2, 0}));
  }
  EXPECT_NEAR(log(tensor({0x1p-140})).item<double>(), -140 * M_LN2, 2e-5);
  EXPECT_NEAR(expm1(tensor({1e-10})).item<double>() * 1e10, 1, 1e-6);
}

TEST(Numerics, NanWinsReductionsAndPooling) {
  const Tensor x = tensor({1, nan, 3, nan});
  EXPECT_TRUE(std::isnan(max(x).item<double>()));
  EXPECT_TRUE(std::isnan(min(x).item<double>()));
  EXPECT_EQ(argmax(x).item<int>(), 1);
  EXPECT_TRUE(std::isnan(max_pool2d(reshape(x, {1, 2, 2, 1}), 2).item<double>()));
  EXPECT_EQ(argmax(tensor({-inf, -inf})).item<int>(), 0);
  EXPECT_TRUE(std::isnan(mean(zeros({0})).item<double>()));
}

TEST(Numerics, LongSumsStayAccurate) {
  // Summed in order in float32, the ones would vanish beside the first element.
  const Tensor x = ones({300001});
  x[0].fill(0x1p25);
  EXPECT_EQ(sum(x).item<double>(), 0x1p25 + 300000);
  EXPECT_NEAR(sum(full({300000}, 0.1, {float64})).item<double>(), 30000, 30000 * 0x1p-52 * 32);
  EXPECT_EQ(mean(full({70000}, 2, {float16})).item<double>(), 2);
}

TEST(Numerics, SumsDoNotDependOnThreads) {
  const Tensor x = random_normal({100003}, {float64});
  set_thread_count(1);
  const auto alone = sum(x).item<double>();
  set_thread_count(5);
  EXPECT_EQ(sum(x).item<double>(), alone);
}

TEST(Numerics, HugeLogitsDoNotOverflow) {
  const Tensor logits = tensor({1e8, 1e8, -inf, -1e30, 0, 1e4}, {2, 3}).set_requires_grad();
  EXPECT_EQ(values(softmax(logits)), (Values{0.5, 0.5, 0, 0, 0, 1}));
  const Tensor loss = cross_entropy(logits, tensor({0, 1}, int64));
  EXPECT_TRUE(near(values(loss), {M_LN2, 1e4}, 1e-7));
  sum(loss).backward();
  EXPECT_EQ(values(logits.grad()), (Values{-0.5, 0.5, 0, 0, -1, 1}));
}

TEST(Numerics, GradientsAtTiesAndZeros) {
  EXPECT_EQ(gradient({2, 1, 2}, [](auto& x) { return max(x); }), (Values{0.5, 0, 0.5}));
  EXPECT_EQ(gradient({0, 1, 2}, [](auto& x) { return maximum(x, 1); }), (Values{0, 0.5, 1}));
  EXPECT_EQ(gradient({0, -1}, relu), (Values{0, 0}));
  EXPECT_EQ(gradient({2, 0, 3}, [](auto& x) { return prod(x); }), (Values{0, 6, 0}));
  EXPECT_EQ(gradient({2, 0, 0}, [](auto& x) { return prod(x); }), (Values{0, 0, 0}));
  EXPECT_EQ(gradient({0}, [](auto& x) { return pow(x, 0) + pow(x, 2); }), (Values{0}));
  EXPECT_EQ(gradient({1, 1, 1, 1}, [](auto& x) { return max_pool2d(reshape(x, {1, 2, 2, 1}), 2); }),
            (Values{1, 0, 0, 0}));
}

TEST(Numerics, IntegersKeepAllTheirBits) {
  constexpr std::int64_t big = (std::int64_t{1} << 60) + 1;
  const Tensor x = Tensor::from({big, -big}).to(default_device());
  EXPECT_EQ((x + 2).to_vector<std::int64_t>(), (std::vector{big + 2, 2 - big}));
  EXPECT_EQ(max(x).item<std::int64_t>(), big);
  EXPECT_EQ(values(x == big - 1), (Values{0, 0}));
  EXPECT_EQ(tensor({nan, inf, -inf, -2.7}).to(int64).to_vector<std::int64_t>(),
            (std::vector<std::int64_t>{0, INT64_MAX, INT64_MIN, -2}));
}

TEST(Numerics, MoreMatricesAndRowsThanAGridHasBlocks) {
  constexpr std::int64_t count = 70'000;
  const Tensor x = counting({count, 1, 1});
  EXPECT_EQ(values(matmul(x, full({count, 1, 1}, 2))), values(x.to(Device::cpu()) * 2));
  EXPECT_EQ(values(softmax(reshape(x, {count / 4, 4})))[count - 1], values(softmax(tensor({0, 1, 2, 3})))[3]);
}

TEST(Numerics, Float64ConvolutionSpansSeveralChunks) {
  const Tensor x = ones({1, 34, 34, 16}, {.dtype = float64, .requires_grad = true});
  const Tensor w = ones({1, 3, 3, 16}, {.dtype = float64, .requires_grad = true});
  const Tensor y = conv2d(x, w);
  sum(y).backward();
  EXPECT_EQ(values(y), Values(1024, 144));
  EXPECT_EQ(values(w.grad()), Values(144, 1024));
  EXPECT_EQ(values(x.grad()[0][29][17]), Values(16, 9));
}

TEST(Numerics, SpecialFunctionsHoldAtTheEdges) {
  for (const DType dtype : {float32, float64}) {
    const Tensor x = tensor({-inf, -1000, 0, 1000, inf, nan}, dtype);
    EXPECT_TRUE(near(values(softplus(x)), {0, 0, M_LN2, 1000, inf, nan}, 0x1p-23));
    EXPECT_TRUE(near(values(erf(x)), {-1, -1, 0, 1, 1, nan}, 0));
    EXPECT_TRUE(near(values(clip(x, -1, 2)), {-1, -1, 0, 2, 2, nan}, 0));
    EXPECT_EQ(values(isfinite(x)), (Values{0, 1, 1, 1, 0, 0}));
    EXPECT_EQ(values(isinf(x)), (Values{1, 0, 0, 0, 1, 0}));
    EXPECT_NEAR(softplus(tensor({-30}, dtype)).item<double>() / std::exp(-30), 1, 0x1p-21);
  }
  EXPECT_EQ(values(isfinite(tensor({7}, int32))), Values{1});
  EXPECT_EQ(gradient({-2, -1, 0, 1, 2}, [](auto& x) { return clip(x, -1, 1); }), (Values{0, 1, 1, 1, 0}));
}

TEST(Numerics, DigammaHasItsKnownValues) {
  const Tensor x = tensor({1, 0.5, -0.5, 1e9}, float64).set_requires_grad();
  sum(lgamma(x)).backward();
  const double at_half = -std::numbers::egamma - 2 * M_LN2;
  EXPECT_TRUE(
      near(values(x.grad()), {-std::numbers::egamma, at_half, at_half + 2, std::log(1e9) - 0.5e-9}, 0x1p-48));
}

TEST(Numerics, FlooredDivisionIsExactAndNeverTraps) {
  using Whole = std::vector<std::int64_t>;
  const Tensor a = Tensor::from(Whole{INT64_MAX, INT64_MIN, 5, -7}).to(default_device());
  const Tensor b = Tensor::from(Whole{10, -1, 0, 2}).to(default_device());
  EXPECT_EQ(floor_divide(a, b).to_vector<std::int64_t>(), (Whole{INT64_MAX / 10, INT64_MIN, 0, -4}));
  EXPECT_EQ(remainder(a, b).to_vector<std::int64_t>(), (Whole{7, 0, 0, 1}));

  // 0.1 is a little more than a tenth.
  const Tensor x = tensor({1, 1, -1, 1}, float64), y = tensor({0.1, 0, inf, inf}, float64);
  EXPECT_TRUE(near(values(floor_divide(x, y)), {9, inf, -1, 0}, 0));
  EXPECT_TRUE(near(values(remainder(x, y)), {std::fma(-9, 0.1, 1), nan, inf, 1}, 0));
}

TEST(Numerics, StatisticsSurviveExtremeData) {
  // float32 holds these numbers, but not their mean.
  EXPECT_NEAR(var(tensor({1e7, 1e7 + 1, 1e7 + 1})).item<double>(), 2 / 9.0, 0x1p-23);
  EXPECT_EQ(values(stddev(tensor({-1000, 1000}, float16))), Values{1000});
  EXPECT_TRUE(near(values(var(tensor({1}), 0, {.ddof = 1})), {nan}, 0));
  EXPECT_EQ(gradient({2, 2}, [](auto& x) { return stddev(x); }), (Values{0, 0}));

  EXPECT_EQ(values(norm(tensor({0x3p100, 0x4p100}))), Values{0x5p100});
  EXPECT_EQ(values(norm(tensor({0x1p100, 1}), 0, {.ord = 9})), Values{0x1p100});
  EXPECT_EQ(values(norm(tensor({-3, 0, 2}), 0, {.ord = 0})), Values{2});
  EXPECT_EQ(values(norm(tensor({-3, 2}), 0, {.ord = -inf})), Values{2});
  for (const double ord : {0.5, 1.0, 2.0, 3.0, inf})
    EXPECT_EQ(gradient({0, 0}, [=](auto& x) { return norm(x, 0, {.ord = ord}); }), (Values{0, 0})) << ord;

  const Values rows{0x1p100, 0x1p100, -inf, -inf, -inf, -1000};
  const auto by_rows = [](const Tensor& x) { return logsumexp(reshape(x, {3, 2}), 1); };
  EXPECT_EQ(values(by_rows(tensor(rows))), (Values{0x1p100, -inf, -1000}));
  EXPECT_EQ(gradient(rows, by_rows), (Values{0.5, 0.5, 0, 0, 0, 1}));
  EXPECT_EQ(values(logsumexp(tensor({inf, 1}))), Values{inf});
  EXPECT_EQ(values(logsumexp(ones({2, 0}), 1)), (Values{-inf, -inf}));
  EXPECT_EQ(values(cumsum(tensor({0x1p24, 1, 1, 0}, {2, 2}))).back(), 0x1p24 + 2);
}

TEST(Numerics, ArangeCountsExactly) {
  EXPECT_EQ(values(arange(3)), (Values{0, 1, 2}));
  EXPECT_EQ(arange(3).dtype(), int64);
  EXPECT_EQ(arange(3.0).dtype(), float32);
  EXPECT_EQ(values(arange(7, 1, -3, {uint8})), (Values{7, 4}));
  EXPECT_EQ(values(arange(0, 1, 0.375)), (Values{0, 0.375, 0.75}));
  EXPECT_EQ(arange(3, 1).shape(), Shape{0});
  EXPECT_EQ(arange(INT64_MIN, INT64_MAX, INT64_MAX).to_vector<std::int64_t>(),
            (std::vector<std::int64_t>{INT64_MIN, -1, INT64_MAX - 1}));
}

}  // namespace
}  // namespace tare::test
