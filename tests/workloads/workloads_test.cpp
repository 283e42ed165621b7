// The benchmarks' models, at their full size.

#include "workloads.h"
#include "support/memory.h"

namespace tare::test {
namespace {

TEST(Workloads, UseExactlyThePredictedMemoryAndGiveItAllBack) {
  for (const Workload& workload : workloads()) {
    SCOPED_TRACE(workload.name);
    memory::release_cache();
    const memory::Stats before = memory::stats();
    {
      const Step step = workload.build({workload.batch});
      const std::optional<nn::Plan> ahead = step.plan ? std::optional(step.plan({})) : std::nullopt;
      for (int i = 0; i < 3; ++i) step.run();
      const memory::Stats warm = memory::stats();
      memory::reset_peak();
      for (int i = 0; i < 2; ++i) step.run();
      const RecordingInfo plan = step.recordings().at(0);
      EXPECT_EQ(memory::stats().peak.count() - before.live.count(), plan.predicted_bytes.count());
      EXPECT_EQ(ahead ? ahead->predicted_bytes : plan.predicted_bytes, plan.predicted_bytes);
      EXPECT_LE(plan.arena_bytes.count(), plan.least_arena_bytes.count() * 105 / 100);
      EXPECT_EQ(memory::stats().live, warm.live);
      EXPECT_EQ(memory::stats().reserved, warm.reserved);
    }
    memory::release_cache();
    EXPECT_EQ(memory::stats().reserved, before.reserved);
  }
}

const Workload& named(std::string_view name) {
  return *std::ranges::find(workloads(), name, &Workload::name);
}

TEST(Workloads, UseExactlyThePredictedMemoryAtTheirSmallestToo) {
  for (const Workload& workload : workloads()) {
    if (!workload.trains) continue;
    SCOPED_TRACE(workload.name);
    const memory::Budget budget(1_B);
    const Step step =
        workload.build({.batch = workload.batch / 4,
                        .memory = {.budget = budget, .micro_batches = workload.name == "resnet18" ? 1 : 2}});
    budget.set_limit(step.plan({}).required_bytes);
    const nn::Plan plan = step.plan({});
    ASSERT_TRUE(plan.fits) << plan;
    step.run();
    EXPECT_EQ(budget.stats().peak, plan.required_bytes);
  }
}

// From PyTorch's FLOP counter.
TEST(Workloads, HaveTheFlopsThatPyTorchCounts) {
  for (const auto& [name, giga] : {std::pair("deep-mlp", 0.8207),
                                   {"mnist-cnn", 1.825},
                                   {"audio-conv1d", 4.542},
                                   {"resnet18", 13.90},
                                   {"lstm-lm", 5.666},
                                   {"gru-seq2seq", 13.40}}) {
    const nn::Plan plan = named(name).build({named(name).batch}).plan({});
    EXPECT_NEAR(plan.devices[0].training.flops / 1e9, giga, 0.005 * giga) << name;
  }
}

TEST(Workloads, APlanForACardBoundsWhatTheGpuTakes) {
  if (default_device().is_cpu()) GTEST_SKIP() << "it needs a GPU";
  for (const Workload& workload : workloads()) {
    if (!workload.trains) continue;
    for (const PrecisionPolicy precision : {PrecisionPolicy::full, PrecisionPolicy::mixed_bfloat16}) {
      const Step step = workload.build({.batch = workload.batch, .precision = precision});
      EXPECT_GE(step.plan({.card = 16_GiB}).predicted_bytes, step.plan({}).predicted_bytes) << workload.name;
    }
  }
}

TEST(Workloads, TheProcessGrowsByThePredictionAndShrinksAgain) {
  if (!shows_in_process_memory()) GTEST_SKIP() << "it needs the CPU, and no sanitizer";
  for (const auto& [name, batch] : {std::pair("mnist-cnn", 2048), {"resnet18", 32}, {"gru-seq2seq", 32}}) {
    SCOPED_TRACE(name);
    memory::release_cache();
    const Bytes before = resident_bytes();
    {
      const Step step = named(name).build({batch});
      const auto predicted = static_cast<double>(step.plan({}).predicted_bytes.count());
      step.run();
      EXPECT_NEAR((resident_bytes() - before).count(), predicted, 0.1 * predicted + 30e6);
    }
    memory::release_cache();
    EXPECT_LT(resident_bytes(), before + Bytes(30'000'000));
  }
}

}  // namespace
}  // namespace tare::test
