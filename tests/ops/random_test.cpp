#include <cmath>

#include "random/philox.h"
#include "support/expect.h"

namespace tare::test {
namespace {

// From the known-answer tests of Random123, the authors' implementation.
TEST(Random, PhiloxMatchesPublishedVectors) {
  const auto words = [](const RandomBlock& b) { return std::vector(std::begin(b.word), std::end(b.word)); };
  using Words = std::vector<std::uint32_t>;
  EXPECT_EQ(words(philox(0, 0, 0)), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(philox(~0ULL, ~0ULL, ~0ULL)), (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(words(philox(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88)),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

// Each bound is five standard errors.
TEST(Random, HasTheRightMoments) {
  constexpr std::int64_t n = 40001;
  const double error = 5 / std::sqrt(n);
  for (const DType dtype : {float32, float64}) {
    const Tensor uniform = random_uniform({n}, {dtype});
    EXPECT_NEAR(mean(uniform).item<double>(), 0.5, error * std::sqrt(1 / 12.0));
    EXPECT_NEAR(mean(square(uniform)).item<double>(), 1 / 3.0, error * std::sqrt(4 / 45.0));
    const Tensor normal = random_normal({n}, {dtype});
    EXPECT_NEAR(mean(normal).item<double>(), 0, error);
    EXPECT_NEAR(mean(square(normal)).item<double>(), 1, error * std::sqrt(2));
    EXPECT_NEAR(mean(pow(normal, 4)).item<double>(), 3, error * std::sqrt(96));
  }
}

TEST(Random, UniformStaysBelowOneInEveryType) {
  for (const DType dtype : {float32, float64, bfloat16, float16}) {
    const Tensor x = random_uniform({20000}, {dtype});
    EXPECT_GE(min(x).item<double>(), 0);
    EXPECT_LT(max(x).item<double>(), 1);
    EXPECT_GT(max(x).item<double>(), 0.99);
  }
}

TEST(Random, DependsOnTheSeedButNotOnDeviceOrThreads) {
  for (const DType dtype : {float32, float64}) {
    const auto draw = [&](std::uint64_t seed, Device device, int threads) {
      set_seed(seed);
      set_thread_count(threads);
      return values(random_uniform({70001}, {dtype, device}));
    };
    const Values first = draw(7, Device::cpu(), 1);
    EXPECT_NE(values(random_uniform({70001}, {dtype})), first);
    EXPECT_EQ(draw(7, default_device(), 3), first);
    EXPECT_NE(draw(8, default_device(), 1), first);
  }
}

TEST(Random, TruncatedNormalIsTheQuantileOfAUniformNumber) {
  for (const DType dtype : {float32, float64}) {
    set_seed(3);
    const Values uniform = values(random_uniform({5001}, {dtype}));
    set_seed(3);
    Values shares = values(random_truncated_normal({5001}, {dtype}));
    for (double& x : shares) {
      ASSERT_LE(std::abs(x), 2);
      x = (1 + std::erf(x / M_SQRT2) / std::erf(M_SQRT2)) / 2;
    }
    EXPECT_TRUE(near(shares, uniform, 4 * (dtype == float64 ? 0x1p-52 : 0x1p-23)));
  }
  EXPECT_EQ(random_truncated_normal({0, 3}, {bfloat16}).dtype(), bfloat16);
}

TEST(Random, CategoricalFollowsSoftmaxOnEveryDevice) {
  constexpr std::int64_t n = 10001;
  const Values chances{0, 0.2, 0, 0.7, 0.1, 0};
  const Tensor logits = broadcast_to(log(tensor(chances)) + 100, {n, 6});
  set_seed(5);
  const Values drawn = values(random_categorical(logits));
  for (std::size_t i = 0; i < chances.size(); ++i) {
    const double p = chances[i];
    EXPECT_NEAR(static_cast<double>(std::ranges::count(drawn, static_cast<double>(i))) / n, p,
                5 * std::sqrt(p * (1 - p) / n));
  }
  set_seed(5);
  EXPECT_EQ(values(random_categorical(logits.to(Device::cpu()))), drawn);
  set_seed(5);
  EXPECT_EQ(
      values(compile([](const Tensors& x) { return Tensors{random_categorical(x[0])}; })(Tensors{logits})[0]),
      drawn);
  EXPECT_EQ(random_categorical(ones({2, 0, 3})).shape(), (Shape{2, 0}));
}

}  // namespace
}  // namespace tare::test
