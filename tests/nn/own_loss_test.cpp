#include <tare/tare.h>

#include "support/expect.h"

namespace tare::test {
namespace {

TEST(OwnLoss, ATargetWithoutTheLastAxisIsNotBroadcast) {
  const nn::Loss gap("gap", [](const Tensor& guess, const Tensor& target) {
    return mean(abs(tanh(guess) - 2 * target), -1);
  });
  EXPECT_ERROR(gap(ones({4, 1}), ones({4})), ShapeError, "gap", "[4, 1]", "every sample with every other");
  EXPECT_ERROR(gap(ones({4}), ones({4, 1}, {int64})), ShapeError, "every sample with every other");
  EXPECT_ERROR(nn::Trainer(nn::Dense(1), nn::SGD(), gap).fit(ones({4, 3}), ones({4})), ShapeError, "gap");
  const nn::Trainer measured(nn::Dense(1), nn::SGD(),
                             [](const Tensor& y, const Tensor& /*target*/) { return squeeze(y, 1); },
                             {.metrics = {gap}});
  EXPECT_ERROR(measured.evaluate(ones({4, 3}), ones({4})), ShapeError, "gap");
  EXPECT_EQ((ones({4, 1}) - ones({4})).shape(), Shape({4, 4}));  // The check has ended with the loss.
}

TEST(OwnLoss, ItMayReshapeThePredictionOrCompareAllPairs) {
  const Tensor guess = reshape(arange(3).to(float32), {3, 1}), target = ones({3});
  const nn::Loss squeezing = [](const Tensor& y, const Tensor& t) { return abs(squeeze(y, 1) - t); };
  EXPECT_EQ(values(squeezing(guess, target)), (Values{1, 0, 1}));
  const nn::Loss ranking = [](const Tensor& y, const Tensor& t) {
    return sum(abs(y - squeeze(y, 1)) * (expand_dims(t, 1) >= t), 1);
  };
  EXPECT_EQ(values(ranking(guess, target)), (Values{3, 2, 3}));
}

}  // namespace
}  // namespace tare::test
