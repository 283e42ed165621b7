#include <sstream>

#include "support/memory.h"

namespace tare::test {
namespace {

TEST(Scenario, TheLargestOwnersAreKnownAtAnyTimeAndInEveryError) {
  const nn::Sequential model{nn::Dense(512), nn::Dense(2)};
  const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy);
  trainer.train_on_batch({host_normal({4, 64}, float32), host_labels({4}, 2)});

  std::ostringstream now;
  now << memory::owners();
  EXPECT_TRUE(contains(now.str(), {"optimizer state of 0 (Dense)", "130.0 KiB  parameters of 0 (Dense)",
                                   "arena", "gradients of 0 (Dense)"}));

  memory::set_limit(8_MiB);
  EXPECT_ERROR(empty({1 << 24}), OutOfMemory, "The largest owners", "parameters of 0 (Dense)");
}

}  // namespace
}  // namespace tare::test
