#include "support/memory.h"

namespace tare::test {
namespace {

TEST(Scenario, AfterRunningOutTheCapIsRaisedAndTrainingIsAsIfUndisturbed) {
  const std::int64_t width = default_device().is_cpu() ? 1024 : 256;  // A simulated GPU is slow.
  const Tensor x = host_normal({8, 100}, float32), y = host_labels({8}, 10);
  const auto weights_under = [&](const memory::Limit& cap) {
    set_seed(0);
    nn::Sequential model{nn::Dense(64, {.activation = nn::relu})};
    for (int i = 0; i < 5; ++i) model.add(nn::Dense(width, {.activation = nn::relu}));
    model.add(nn::Dense(10));
    const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy);

    memory::set_limit(cap);
    try {
      trainer.fit(x, y, {.batch_size = 4});
      EXPECT_TRUE(std::holds_alternative<memory::Unlimited>(cap));
    } catch (const OutOfMemory& error) {
      memory::set_limit(error.shortage().smallest_limit.value() + 8_MiB);
      trainer.fit(x, y, {.batch_size = 4});
    }
    return all_weights(model);
  };
  // A GPU would fit 4 MiB, with the optimizer's state on the host.
  EXPECT_EQ(weights_under(default_device().is_cpu() ? 4_MiB : 1_MiB), weights_under(memory::unlimited));
}

}  // namespace
}  // namespace tare::test
