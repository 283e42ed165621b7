#include <complex>

#include "support/expect.h"

namespace tare::test {
namespace {

TEST(RotaryEmbedding, TurnsEachPairAsAComplexNumberAndItsGradientBack) {
  for (const bool interleaved : {false, true}) {
    const Tensor x = random_normal({2, 3, 2, 6}, {.dtype = float64, .requires_grad = true});
    const Values places{0, 1, 2, 40, 7, 7}, given = values(x);
    Values turned(given.size());
    for (std::size_t row = 0; row < 12; ++row) {
      for (int i = 0; i < 3; ++i) {
        const std::size_t a = 6 * row + (interleaved ? 2 * i : i), b = a + (interleaved ? 1 : 3);
        const auto z =
            std::complex(given[a], given[b]) * std::polar(1.0, places[row / 2] / std::pow(100, i / 3.0));
        std::tie(turned[a], turned[b]) = std::pair(z.real(), z.imag());
      }
    }
    const nn::RotaryEmbedding rotate(tensor(places, {2, 3}, int64), nn::rotary_frequencies(6, 100),
                                     {interleaved, float64});
    const Tensor y = rotate(x);
    EXPECT_TRUE(near(values(y), turned, 1e-13));
    // A rotation keeps the norm.
    EXPECT_TRUE(near(values(grad(sum(square(y)) / 2, {x})[0]), given, 1e-13));
    EXPECT_ERROR(rotate(ones({2, 3, 2, 8})), ShapeError, "[batch, 3, heads, 6]");
  }
}

TEST(KVCache, GivesCausalAttentionATokenAtATimeFromOneProgram) {
  const NoGrad no_grad;
  const Tensor q = random_normal({2, 70, 4, 8}), k = random_normal({2, 70, 2, 8}),
               v = random_normal({2, 70, 2, 5});
  const Tensor expected = dot_product_attention(q, k, v, {.is_causal = true});
  const nn::KVCache cache(70);
  const auto attend = compile([&](const Tensor& positions) {
    const auto at = [&](const Tensor& x) {
      return take_along_axis(x, reshape(positions, join(positions.shape(), {1, 1})), 1);
    };
    return max(abs(cache.attend(at(q), at(k), at(v), positions) - at(expected)));
  });
  EXPECT_LT(attend(broadcast_to(arange(60), {2, 60})).item<double>(), 1e-5);
  // The second sequence returns to earlier positions.
  for (double step = 0; step < 10; ++step)
    EXPECT_LT(attend(tensor({60 + step, 3 + step}, {2, 1}, int64)).item<double>(), 1e-5);
  EXPECT_EQ(attend.recordings().size(), 2);
}

TEST(KVCache, RefusesWhatItCannotHold) {
  const nn::KVCache cache(4);
  const Tensor x = ones({1, 1, 1, 2}), pair = ones({2, 1, 1, 2});
  EXPECT_ERROR(cache.attend(x, x, x, full({1, 1}, 4, {int64})), IndexError, "position 4");
  EXPECT_ERROR(cache.attend(pair, pair, pair, zeros({2, 1}, {int64})), ShapeError, "new cache");
  EXPECT_ERROR(cache.attend(x.clone().set_requires_grad(), x, x, zeros({1, 1}, {int64})), GradientError,
               "NoGrad");
}

TEST(RMSNorm, SubtractsNoMean) {
  EXPECT_TRUE(near(values(nn::RMSNorm({.epsilon = 3.5})(tensor({3, 4}, {1, 2}))), {0.75, 1}, 1e-6));
}

}  // namespace
}  // namespace tare::test
