// Threads allocate inside and outside budgets while the limits change.
#include <thread>

#include "support/expect.h"

namespace tare::test {
namespace {

TEST(SharedAllocator, NoBlockIsSharedAndNoLimitIsBreached) {
  const memory::Budget shared(24_MiB);
  const auto work = [&](int thread) {
    const memory::Budget own(8_MiB, shared);
    const memory::BudgetScope scope(own);
    Tensors kept(8);
    for (int i = 0; i < 300; ++i) {
      Tensor& slot = kept[i * 5 % 8];
      if (slot.defined()) {
        ASSERT_EQ(slot[0].item<int>() + slot[-1].item<int>(), 2 * thread);
      }
      try {
        if (i % 50 == 0) memory::set_limit(default_device(), i % 100 == 0 ? 16_MiB : 32_MiB);
        const Tensor made = empty({1 + i * 7919 % 500'000}, {int32});
        for (const int end : {0, -1}) made[end].fill(thread);
        slot = made;
      } catch (const OutOfMemory&) {
        slot = {};
      } catch (const ValueError&) {  // More than the new cap was live.
        slot = {};
      }
      const memory::Stats now = memory::stats();
      ASSERT_LE(now.reserved, now.limit.value_or(now.reserved));
    }
    EXPECT_LE(own.stats().peak, 8_MiB);
  };
  {
    std::vector<std::jthread> threads;
    for (const int thread : {1, 2, 3, 4}) threads.emplace_back(work, thread);
  }
  EXPECT_LE(shared.stats().peak, 24_MiB);
  EXPECT_EQ(shared.stats().live, 0_B);
}

}  // namespace
}  // namespace tare::test
