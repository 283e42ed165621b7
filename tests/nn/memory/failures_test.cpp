// A step that fails changes nothing, and the next fit() continues from that step.
#include "support/memory.h"
#include "support/simulated.h"

namespace tare::test {
namespace {

struct Training {
  explicit Training(Execution execution)
      : trainer(model, nn::Adam({.global_clipnorm = 1}), nn::cross_entropy,
                {.metrics = {nn::accuracy}, .seed = 5, .compile = {execution}}) {}

  /// Each epoch has two steps, and the second has a short batch.
  Values fit() const {
    return all_scores(trainer.fit(x, y, {.epochs = 2, .batch_size = 4, .validation_split = 0.25}));
  }

  std::uint64_t old_seed = set_seed(1);
  Tensor x = host_labels({8, 3}, 9), y = host_labels({8}, 2);
  nn::Sequential model{nn::Embedding(9, 2), nn::Conv1D(2, 2), nn::BatchNorm(),
                       nn::Dropout(0.3),    nn::Flatten(),    nn::Dense(2)};
  nn::Trainer trainer;
};

TEST(FailedSteps, EveryAllocationFailsInTurnWithNoLeakAndNoTrace) {
  Allocator& allocator = backend(default_device()).allocator();
  for (const Execution execution : {Execution::recorded, Execution::eager}) {
    const std::size_t live = live_bytes();
    const std::size_t before = allocator.stats().allocations;
    Values scores, weights;
    {
      const Training undisturbed(execution);
      scores = undisturbed.fit();
      weights = all_weights(undisturbed.model);
    }
    const std::size_t allocations = allocator.stats().allocations - before;
    // The simulated device is slow, so in eager mode only a sample of the allocations fails.
    const std::size_t stride = execution == Execution::eager && is_simulated() ? 29 : 1;
    std::size_t failures = 0;
    for (std::size_t served = 0; served < allocations; served += stride) {
      SCOPED_TRACE(served);
      {
        const Training disturbed(execution);
        allocator.refuse_after(served);
        try {
          disturbed.fit();
          allocator.refuse_after({});
          break;  // The remaining allocations belonged to the data.
        } catch (const OutOfMemory&) {
          allocator.refuse_after({});
          ++failures;
        }
        ASSERT_EQ(disturbed.fit(), scores);
        ASSERT_EQ(all_weights(disturbed.model), weights);
      }
      ASSERT_EQ(live_bytes(), live);
    }
    EXPECT_GT(failures * stride, allocations * 3 / 4);
  }
}

TEST(FailedSteps, ABadLabelIsMendedAndTheEpochGoesOn) {
  const auto trained = [](bool has_bad_label) {
    set_seed(1);
    const Tensor x = host_normal({12, 3}), y = host_labels({12}, 2);
    const nn::Sequential model{wide_dense(4), nn::Dropout(0.5), wide_dense(2)};
    const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy);
    const data::Dataset batches = data::from_tensors(x, y).shuffle().batch(2);
    if (has_bad_label) {
      y[5].fill(7);
      EXPECT_ERROR(trainer.fit(batches, {.epochs = 2}), IndexError, "label");
    }
    y[5].fill(1);
    Values all = all_scores(trainer.fit(batches, {.epochs = 2}));
    std::ranges::copy(all_weights(model), std::back_inserter(all));
    return all;
  };
  EXPECT_EQ(trained(true), trained(false));
}

TEST(FailedSteps, AnEvaluationGivesItsRandomNumbersBack) {
  const nn::Lambda noisy([](const Tensor& x) { return square(x + random_normal(x.shape(), like(x))); });
  const Tensor x = host_normal({4, 2});
  for (const Execution execution : {Execution::recorded, Execution::eager}) {
    const auto loss = [&](std::optional<std::size_t> failure) {
      set_seed(1);
      const nn::Trainer trainer(noisy, nn::SGD(), nn::mse, {.compile = {execution}});
      trainer.evaluate(x, x);
      if (failure) {
        backend(default_device()).allocator().refuse_after(failure);
        EXPECT_THROW(trainer.evaluate(x, x), OutOfMemory);
        backend(default_device()).allocator().refuse_after({});
      }
      return trainer.evaluate(x, x)["loss"];
    };
    EXPECT_EQ(loss(execution == Execution::eager ? 7 : 0), loss({}));
  }
}

TEST(FailedSteps, TheHostRefusesWhatIsNotFreeRatherThanBeKilled) {
  memory::release_cache();
  const auto [name, total, free] = device_info(Device::cpu());
  if (total - free < 256_MiB) GTEST_SKIP() << "nearly all memory is free";
  const auto bytes = static_cast<std::int64_t>((total - 64_MiB).count());
  EXPECT_ERROR(empty({bytes}, {uint8, Device::cpu()}), OutOfMemory, "no more to give");
}

TEST(FailedSteps, OtherDataStartsAfresh) {
  const Training training(Execution::recorded);
  training.y[5].fill(7);
  EXPECT_ERROR(training.fit(), IndexError, "label");
  EXPECT_EQ(training.trainer.fit(training.x, 0 * training.y, {.epochs = 3}).epochs.size(), 3);
}

TEST(FailedSteps, ValidationThatCannotFitIsRefusedBeforeTraining) {
  const nn::Dense model = wide_dense(1);
  const nn::Trainer trainer(model, nn::SGD(), nn::mse, {.memory = {.budget = 64_KiB, .fit = false}});
  const data::Dataset data = data::from_tensors(host_normal({20'000, 1}), host_normal({20'000, 1}));
  EXPECT_ERROR(trainer.fit(data.batch(10), {.validation_data = data.batch(20'000)}), OutOfMemory,
               "a validation step on 20,000 samples", "smallest limit");
  EXPECT_TRUE(trainer.recordings().empty());
}

}  // namespace
}  // namespace tare::test
