// Values that the harness does not draw: huge, tiny, infinite, tied and not a number.
#include <cmath>
#include <limits>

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

}  // namespace
}  // namespace tare::test
