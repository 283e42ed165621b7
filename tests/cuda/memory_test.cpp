// Checks fitting, sharing and shutdown from the simulated device's point of view.
#include <cuda_runtime_api.h>

#include <future>

#include "simulator/control.h"
#include "support/memory.h"

namespace tare::test {
namespace {

using nn::Use;

nn::Sequential deep_model() {
  set_seed(1);
  nn::Sequential model;
  for (int i = 0; i < 8; ++i) model.add(wide_dense(8));
  return model;
}

TEST(GpuMemory, OffloadingIsPartOfTheGraphAndTheHostNeverWaits) {
  const nn::Trainer trainer(deep_model(), nn::SGD(), nn::mse, {.memory = {.offload = Use::always}});
  const Tensor x = host_normal({64 * 10, 8});
  const auto cost_of = [&](std::int64_t steps) {
    const std::int64_t waits = simulator::synchronizations(), launches = simulator::calls("cudaGraphLaunch");
    trainer.fit(x, x, {.batch_size = 64, .max_steps = steps});
    return std::pair(simulator::synchronizations() - waits, simulator::calls("cudaGraphLaunch") - launches);
  };
  const std::int64_t pinned = simulator::calls("cudaHostAlloc") - simulator::calls("cudaFreeHost");
  cost_of(2);
  EXPECT_TRUE(contains(trainer.recordings().at(0).text, {"offload", "reload"}));
  const auto few = cost_of(2), more = cost_of(5);
  EXPECT_EQ(more.second - few.second, 3);
  EXPECT_LE(more.first, few.first + 3) << "at most for the ring of uploads";
  EXPECT_EQ(simulator::calls("cudaHostAlloc") - simulator::calls("cudaFreeHost"), pinned);

  simulator::inject("cudaHostAlloc", {.code = cudaErrorMemoryAllocation});
  EXPECT_ERROR(cost_of(1), OutOfMemory, "cannot pin");
}

TEST(GpuMemory, ASmallerEngineIsTheFirstResort) {
  const nn::Sequential model{nn::Conv2D(1, 3)};
  const data::Batch batch{host_normal({4, 6, 6, 8}, float32), host_normal({4, 4, 4, 1}, float32)};
  nn::TrainerOptions options{.precision = PrecisionPolicy::full};
  const nn::Plan plain = nn::Trainer(model, nn::SGD(), nn::mse, options).plan(batch);
  ASSERT_GT(plain.devices[0].training.bytes(memory::Kind::workspace), 0_B);
  options.memory.budget = plain.predicted_bytes - 1_B;
  const nn::Trainer trainer(model, nn::SGD(), nn::mse, options);
  EXPECT_EQ(to_string(trainer.plan(batch).devices[0].training.fitting), "smaller workspaces");
  trainer.train_on_batch(batch);
}

// As in the real cuDNN, the simulated engine that needs no workspace does not use tensor cores.
TEST(GpuMemory, FittingKeepsTheTensorCores) {
  const nn::Sequential model{nn::Conv2D(8, 3)};
  for (const int side : {8, 130}) {
    const data::Batch batch{host_normal({4, side, side, 8}, float32),
                            host_normal({4, side - 2, side - 2, 8}, float32)};
    const nn::Plan plain = nn::Trainer(model, nn::SGD(), nn::mse).plan(batch);
    const nn::Trainer trainer(model, nn::SGD(), nn::mse, {.memory = {.budget = plain.predicted_bytes - 1_B}});
    const Log log;
    set_verbosity(LogLevel::debug);
    EXPECT_EQ(trainer.plan(batch).devices[0].training.fitting.small_workspaces, side == 130)
        << "only a workspace above 1 MiB is worth saving";
    ASSERT_FALSE(log.lines.empty());
    for (const std::string& line : log.lines) EXPECT_FALSE(contains(line, {"engine 7"})) << line;
  }
}

TEST(GpuMemory, LogitsComeInSmallChunksOnlyIfTheStepDoesNotFitOtherwise) {
  const nn::Dense model(50'000);
  const data::Batch batch{host_normal({4096, 4}, float32), host_labels({4096}, 50'000)};
  const auto planned = [&](Bytes budget) {
    return nn::Trainer(model, nn::SGD(), nn::cross_entropy,
                       {.memory = {.budget = budget, .micro_batches = 1}})
        .plan(batch);
  };
  const nn::Plan roomy = planned(4_GiB), tight = planned(100_MiB);
  EXPECT_GT(roomy.predicted_bytes, Bytes(2048 * 50'000 * 4));
  EXPECT_LT(roomy.predicted_bytes, Bytes(4096 * 50'000 * 4));
  EXPECT_TRUE(tight.fits);
  EXPECT_TRUE(tight.devices[0].training.fitting.small_workspaces);
}

TEST(GpuMemory, AStepIsFittedToWhatAnotherProcessLeaves) {
  const auto weights = [](std::optional<Bytes> left) {
    const nn::Sequential model = deep_model();
    const nn::Trainer trainer(model, nn::SGD(), nn::mse);
    const Tensor x = host_normal({8192, 8});
    const data::Batch batch{x, x};
    trainer.train_on_batch({slice(x, 0, {0, 1}), slice(x, 0, {0, 1})});
    memory::release_cache();
    const Bytes free = device_info(default_device()).free_memory;
    if (left) simulator::set_foreign_bytes(0, (free - *left).count());
    EXPECT_NO_THROW(trainer.train_on_batch(batch));
    EXPECT_EQ(trainer.recordings().at(0).arena_bytes < 2_MiB, left.has_value());
    simulator::set_foreign_bytes(0, 0);
    return all_weights(model);
  };
  EXPECT_TRUE(near(weights(0_B), weights({}), rounding));
}

TEST(GpuMemory, AnotherProcessLeavesNothingForAWhile) {
  const auto weights = [](bool is_disturbed) {
    const nn::Sequential model = deep_model();
    const nn::Trainer trainer(model, nn::Adam(), nn::mse);
    const Tensor x = host_normal({8, 8});
    memory::release_cache();
    if (is_disturbed) {
      simulator::set_foreign_bytes(0, device_info(default_device()).free_memory.count());
      EXPECT_ERROR(trainer.fit(x, x, {.batch_size = 3}), OutOfMemory, "free memory");
      simulator::set_foreign_bytes(0, 0);
    }
    trainer.fit(x, x, {.batch_size = 3});
    return all_weights(model);
  };
  const Values expected = weights(false);
  EXPECT_EQ(weights(true), expected);
}

TEST(GpuMemory, ShutdownEndsTheContextAndAllThatUsedIt) {
  const Device gpu = Device::cuda(1);
  memory::set_limit(gpu, 64_MiB);
  const nn::Strategy both = mirrored(2);
  const auto doubled = compile([](const Tensor& x) { return 2 * conv2d(x, x) + 1; });
  const auto use = [&] {
    const Tensor x = host_normal({6, 8});
    nn::Trainer(deep_model(), nn::SGD(), nn::mse, {.strategy = both, .memory = {.offload = Use::always}})
        .fit(x, x, {.epochs = 3});
    for (int i = 0; i < 3; ++i) EXPECT_EQ(doubled(ones({1, 1, 1, 1}, {.device = gpu})).item<double>(), 3);
  };
  // A thread that has used the GPU outlasts it.
  std::promise<void> has_used, is_shut_down;
  auto bystander = std::async(std::launch::async, [&] {
    ones({}, {.device = gpu}).item<double>();
    has_used.set_value();
    is_shut_down.get_future().wait();
  });
  has_used.get_future().wait();
  for (int round = 0; round < 2; ++round) {
    use();
    shutdown(gpu);
    shutdown(gpu);
    EXPECT_EQ(simulator::live_communicators(), 0);
    EXPECT_EQ(memory::stats(gpu).limit, 64_MiB);
    memory::release_cache(gpu);
    EXPECT_FALSE(simulator::holds_context(1));
  }
  is_shut_down.set_value();
  bystander.get();
  EXPECT_ERROR(shutdown(Device::cpu()), ValueError, "expected a GPU");
}

}  // namespace
}  // namespace tare::test
