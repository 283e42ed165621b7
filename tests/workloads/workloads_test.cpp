// The benchmarks' models, at their full size.

#include "workloads.h"
#include "support/expect.h"

namespace tare::test {
namespace {

TEST(Workloads, ReachASteadyMemoryUseAndGiveItAllBack) {
  for (const Workload& workload : workloads()) {
    SCOPED_TRACE(workload.name);
    memory::release_cache();
    const memory::Stats before = memory::stats();
    {
      const Step step = workload.build(workload.batch);
      for (int i = 0; i < 3; ++i) step();
      const memory::Stats warm = memory::stats();
      EXPECT_GT(warm.live, before.live);
      for (int i = 0; i < 2; ++i) step();
      EXPECT_EQ(memory::stats().live, warm.live);
      EXPECT_EQ(memory::stats().reserved, warm.reserved);
    }
    memory::release_cache();
    EXPECT_EQ(memory::stats().reserved, before.reserved);
  }
}

}  // namespace
}  // namespace tare::test
