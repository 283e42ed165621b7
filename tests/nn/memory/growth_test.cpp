// Work and memory grow no faster than the job. These count bytes; benchmarks/growth.cpp takes the times.
#include "support/memory.h"

namespace tare::test {
namespace {

double bytes_moved_by(const std::function<void()>& action) {
  Profiler profiler({.max_events = 1});
  action();
  double bytes = 0;
  for (const Profile::Row& row : profiler.stop().rows) bytes += static_cast<double>(row.bytes.count());
  return bytes;
}

TEST(Growth, TheGradientOfALoopOverTime) {
  const auto cost = [](std::int64_t length) {
    const Tensor x = ones({1, length, 16});
    x.set_requires_grad(true);
    Tensor total = zeros({1, 16});
    for (std::int64_t t = 0; t < length; ++t) total = total + select(x, 1, t) * t;
    const double bytes = bytes_moved_by([&] { sum(total).backward(); });
    EXPECT_EQ(values(select(x.grad(), 2, 3)), values(counting({length})));
    return bytes;
  };
  EXPECT_LT(cost(400), 11 * cost(40));
}

TEST(Growth, PredictionOnSequencesInEitherOrder) {
  const auto cost = [](bool rising) {
    const data::Dataset sorted = data::from_function(
        60, [=](std::int64_t i, data::Random&) { return data::Sample{ones({rising ? i + 1 : 60 - i, 4})}; });
    return bytes_moved_by([&] { nn::predict(nn::Dense(4), sorted.padded_batch(2)); });
  };
  EXPECT_LT(cost(true), 1.1 * cost(false));
}

TEST(Growth, ReductionsReadNarrowTypesAsTheyAre) {
  for (const DType dtype : {uint8, boolean, int32, bfloat16}) {
    const Tensor x = ones({1 << 20}, {dtype});
    const Bytes before = memory::stats().live;
    memory::reset_peak();
    EXPECT_EQ(sum(x).item<double>(), 1 << 20);
    EXPECT_EQ(min(x).item<double>(), 1);
    EXPECT_EQ(mean(x).item<double>(), 1);
    EXPECT_LT(memory::stats().peak, before + 64_KiB) << dtype;
  }
}

TEST(Growth, AFirstStepThatRunsOutOfMemoryKeepsNoState) {
  const memory::Budget budget(2_MiB);
  const memory::BudgetScope scope(budget);
  const Tensors weights = {ones({1 << 16}), ones({1 << 16}), ones({1 << 16})};
  for (const Tensor& weight : weights) {
    weight.set_requires_grad(true);
    sum(weight).backward();
  }
  const nn::Adam adam;
  budget.set_limit(2_MiB + 256_KiB);
  const Bytes before = budget.stats().live;
  EXPECT_THROW(adam.step(weights), OutOfMemory);
  EXPECT_EQ(budget.stats().live, before);
}

TEST(Growth, ADeepModelStillFitsByRecomputing) {
  const auto deep = [] {
    nn::Sequential model;
    for (int i = 0; i < 320; ++i) model.add(nn::Dense(8, {.activation = nn::tanh}));
    return model;
  };
  const data::Batch batch{placeholder({4096, 8}), placeholder({4096, 8})};
  const Bytes whole = nn::Trainer(deep(), nn::SGD(), nn::mse).plan(batch).predicted_bytes;
  const nn::Plan plan =
      nn::Trainer(deep(), nn::SGD(), nn::mse, {.memory = {.budget = scaled(whole, 0.3), .micro_batches = 1}})
          .plan(batch);
  EXPECT_TRUE(plan.fits);
  EXPECT_LT(plan.devices[0].training.fitting.recomputed, scaled(whole, 2));
}

}  // namespace
}  // namespace tare::test
