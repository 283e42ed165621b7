// The benchmarks' models, at their full size.

#include "workloads.h"
#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Workloads, UseExactlyThePredictedMemoryAndGiveItAllBack) {
  for (const Workload& workload : workloads()) {
    SCOPED_TRACE(workload.name);
    memory::release_cache();
    const memory::Stats before = memory::stats();
    {
      const Step step = workload.build(workload.batch);
      for (int i = 0; i < 3; ++i) step.run();
      const memory::Stats warm = memory::stats();
      memory::reset_peak();
      for (int i = 0; i < 2; ++i) step.run();
      const RecordingInfo plan = step.recordings().at(0);
      EXPECT_EQ(memory::stats().peak.count() - before.live.count(), plan.predicted_bytes.count());
      EXPECT_LE(plan.arena_bytes.count(), plan.least_arena_bytes.count() * 105 / 100);
      EXPECT_EQ(memory::stats().live, warm.live);
      EXPECT_EQ(memory::stats().reserved, warm.reserved);
    }
    memory::release_cache();
    EXPECT_EQ(memory::stats().reserved, before.reserved);
  }
}

}  // namespace
}  // namespace tare::test
