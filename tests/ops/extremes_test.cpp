// Values on which a kernel that works in one pass, or in float32, might go wrong.
#include <cmath>

#include "normalize/normalize.h"
#include "support/environment.h"
#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Extremes, ASumKeepsWhatFloat32WouldLoseOrOverflow) {
  Values terms(4096, 0x1p-10);
  terms.front() = 0x1p20;
  terms.back() = -0x1p20;
  EXPECT_EQ(values(sum(tensor(terms))), Values{4094 * 0x1p-10});
  EXPECT_EQ(values(mean(full({64}, 0x1p127))), Values{0x1p127});
  EXPECT_EQ(values(sum(tensor({1, HUGE_VAL, 2, 3}))), Values{HUGE_VAL});
  EXPECT_TRUE(std::isnan(sum(tensor({1, HUGE_VAL, -HUGE_VAL, 3})).item<double>()));
}

TEST(Extremes, LayerNormOfAConstantRowIsItsBias) {
  for (const std::int64_t length : {7, 768}) {
    const Tensor y = layer_norm(full({2, length}, 1234.567), ones({length}), full({length}, 0.5), 1e-12);
    EXPECT_EQ(values(y), Values(2 * length, 0.5));
  }
}

// Each channel alternates between 1 above and 1 below its mean, which is large.
TEST(Extremes, BatchNormLosesNoVarianceToALargeMean) {
  const Variable own_kernels("TARE_CUDNN_NORM", "0");
  const Tensor x = 10'000 + tile(tensor({1, -1}, {2, 1}), {1500, 8});
  const BatchNormalized result = batch_norm(x, ones({8}), zeros({8}), 1e-5);
  EXPECT_EQ(values(result.mean), Values(8, 10'000));
  EXPECT_TRUE(near(values(result.variance), Values(8, 1), tolerance_for({}, float32, 1)));
}

TEST(Extremes, ALongRowMayBeMaskedOutAtEitherEnd) {
  constexpr std::int64_t length = 40'000;
  for (const std::int64_t first : {std::int64_t{0}, length - 4}) {
    const Tensor logits = full({1, length}, -HUGE_VAL);
    slice(logits, 1, {first, first + 4}).fill(-500);
    Values expected(length);
    std::fill_n(expected.begin() + first, 4, 0.25);
    EXPECT_EQ(values(softmax(logits)), expected);
    EXPECT_NEAR(cross_entropy(logits, full({1}, first, {int64})).item<double>(), std::log(4), 1e-6);
  }
}

TEST(Extremes, ABadPositionAmongManyIsReported) {
  const Tensor positions = zeros({100}, {int64});
  positions[70].fill(9);
  EXPECT_ERROR(scatter_add(zeros({5}), positions, ones({100}), 0), IndexError, "9");
}

}  // namespace
}  // namespace tare::test
