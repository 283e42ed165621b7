#include "support/memory.h"

namespace tare::test {
namespace {

void train_and_drop(int number) {
  const std::int64_t width = (default_device().is_cpu() ? 500 : 10) + number % 2;
  const nn::Sequential model{nn::Dense(width, {.activation = nn::relu}), nn::Dense(width), nn::Dense(2)};
  nn::Trainer(model, nn::Adam(), nn::cross_entropy).fit(host_normal({8, 4}, float32), host_labels({8}, 2));
}

TEST(Scenario, FiftyModelsComeAndGoAndLeaveNothing) {
  train_and_drop(0);
  const Bytes resident = resident_bytes();
  for (int number = 1; number < 50; ++number) {
    train_and_drop(number);
    ASSERT_EQ(memory::stats().live, 0_B);
  }
  if (shows_in_process_memory()) {
    EXPECT_LT(resident_bytes(), resident + 4_MiB) << "one model takes that much";
  }
  memory::release_cache();
  EXPECT_EQ(memory::stats().reserved, 0_B);
}

TEST(Scenario, AGpuIsShutDownAndUsedAgain) {
  if (default_device().is_cpu()) GTEST_SKIP() << "it needs a GPU";
  train_and_drop(0);
  Tensor forgotten = ones({1024});
  EXPECT_ERROR(shutdown(default_device()), ValueError, "still alive", "4.0 KiB  tensors");
  forgotten = {};
  shutdown(default_device());
  train_and_drop(1);
}

}  // namespace
}  // namespace tare::test
