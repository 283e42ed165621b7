// Sizes at which the CPU's own matrix product takes over. Small whole numbers make every sum exact.
#include <cmath>

#include "support/expect.h"

namespace tare::test {
namespace {

Tensor whole_numbers(const Shape& shape) { return floor(random_uniform(shape) * 9) - 4; }

TEST(FewRows, MatchFloat64ForEveryLayoutAndRaggedEdge) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "it is about the CPU's kernel";
  for (const int threads : {1, 3}) {
    set_thread_count(threads);
    for (const auto& [m, k, n] : {std::array{2, 512, 256}, {13, 259, 531}, {64, 2051, 67}, {31, 131, 1029}}) {
      const Tensor a = slice(whole_numbers({m, k + 3}), 1, {1, k + 1});
      for (const Tensor& b : {whole_numbers({k, n}), transpose(whole_numbers({n, k})),
                              slice(whole_numbers({k, n + 5}), 1, {2, n + 2})}) {
        EXPECT_EQ(values(matmul(a, b)), values(matmul(a.to(float64), b.to(float64))))
            << m << " " << k << " " << n;
      }
    }
  }
}

TEST(Softmax, IsWithinAFewRoundingsOverTheWholeRangeOfFloat32) {
  const Tensor logits = counting({8701}) / -100;
  const Values actual = values(softmax(logits));
  const Values exact = values(logits);
  for (std::size_t i = 0; i < 8200; ++i)  // The rest are subnormal.
    ASSERT_NEAR(actual[i] / actual[0] / std::exp(exact[i]), 1, 4 * 0x1p-23) << exact[i];
}

}  // namespace
}  // namespace tare::test
