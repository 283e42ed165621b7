// Matrix products at sizes that the CPU cuts into blocks and divides among threads. Small whole numbers make
// every sum exact.
#include <cmath>

#include "matmul/affine.h"
#include "support/expect.h"

namespace tare::test {
namespace {

Tensor whole_numbers(const Shape& shape) { return floor(random_uniform(shape) * 9) - 4; }

Values product_by_loops(const Tensor& a, const Tensor& b) {
  const std::int64_t m = a.shape()[0], k = a.shape()[1], n = b.shape()[1];
  const Values left = values(a), right = values(b);
  Values result(m * n);
  for (std::int64_t i = 0; i < m * k; ++i) {
    for (std::int64_t j = 0; j < n; ++j) result[i / k * n + j] += left[i] * right[i % k * n + j];
  }
  return result;
}

TEST(Products, AreExactInEveryTypeAndLayoutAndAtRaggedEdges) {
  if (!default_device().is_cpu()) GTEST_SKIP() << "it is about the CPU's kernel";
  for (const auto& [m, k, n] : {std::array{2, 512, 256},
                                {13, 259, 531},
                                {64, 2051, 67},
                                {31, 131, 1029},
                                {512, 1031, 70},
                                {211, 3, 1100},
                                {19, 20'001, 17},
                                {3001, 700, 1},
                                {7, 129, 1031},
                                {1, 1501, 900}}) {
    const Tensor a = whole_numbers({m, k}), b = whole_numbers({k, n});
    const Tensor exact = Tensor::from(product_by_loops(a, b), {m, n});
    for (const DType dtype : {float32, float64, bfloat16, float16}) {
      const auto layouts = [&](const Tensor& x) {
        return Tensors{slice(pad(x.to(dtype), {{}, {1, 2}}), 1, {1, -2}),
                       transpose(transpose(x.to(dtype)).clone())};
      };
      const Values expected = values(exact.to(dtype));
      for (const Tensor& left : layouts(a)) {
        for (const Tensor& right : layouts(b)) {
          for (const int threads : {1, 4}) {
            set_thread_count(threads);
            ASSERT_TRUE(near(values(matmul(left, right)), expected, 0))
                << m << " " << k << " " << n << " " << to_string(dtype);
          }
        }
      }
    }
  }
}

// The last weight matrices span more than one GPU tile, along either axis.
TEST(Products, With16BitWeightsAreThoseOfTheirFloat32Values) {
  for (const auto& [m, k, n] : {std::array{1, 136, 37},
                                {4, 520, 9},
                                {3, 131, 70},
                                {11, 264, 35},
                                {70, 33, 130},
                                {0, 8, 8},
                                {2, 2051, 2060}}) {
    // The inputs need more digits than either 16-bit type has.
    const Tensor x = (whole_numbers({m, k}) + 0x1p-10).set_requires_grad(), w = whole_numbers({n, k});
    const Tensor g = whole_numbers({m, n}), bias = whole_numbers({n});
    const Values expected = values(tensor(product_by_loops(x, transpose(w)), {m, n}) + bias),
                 slopes = product_by_loops(g, w);
    for (const DType dtype : {bfloat16, float16}) {
      const Tensor y = affine(x, transpose(w.to(dtype)), bias);
      EXPECT_TRUE(near(values(y), expected, 0)) << m << " " << k << " " << n;
      EXPECT_TRUE(near(values(grad(y, {x}, {.output_gradient = g})[0]), slopes, 0))
          << m << " " << k << " " << n;
    }
  }
}

TEST(Products, OfPairsNeverLetNaNIntoAnotherRow) {
  for (const std::int64_t channels : {17, 32}) {
    const Tensor x = ones({1, 40, channels}, {bfloat16});
    x[0][10].fill(NAN);
    const auto spoilt_steps = [](const Tensor& y) { return sum(any(isnan(y), -1)).item<int>(); };
    EXPECT_EQ(spoilt_steps(matmul(x, ones({channels, 8}, {bfloat16}))), 1);
    EXPECT_EQ(spoilt_steps(conv1d(x, ones({8, 3, channels}, {bfloat16}))), 3);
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
