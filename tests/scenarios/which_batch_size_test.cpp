#include "support/memory.h"

namespace tare::test {
namespace {

TEST(Scenario, TheLargestBatchRunsAndOneMoreDoesNot) {
  const std::int64_t side = default_device().is_cpu() ? 300 : 64;  // A simulated GPU is slow.
  const nn::Sequential model{nn::Conv2D(8, 3, {.activation = nn::relu}), nn::GlobalAveragePool(),
                             nn::Dense(2)};
  const nn::Trainer trainer(model, nn::Adam(), nn::cross_entropy, {.memory = {.fit = false}});
  const data::Batch shapes{placeholder({1, side, side, 3}), placeholder({1}, int64)};
  const std::int64_t on_a_card = trainer.largest_batch(shapes, {.card = 4_GiB});
  EXPECT_TRUE(trainer.plan(shapes, {.batch_size = on_a_card, .card = 4_GiB}).fits);
  EXPECT_FALSE(trainer.plan(shapes, {.batch_size = on_a_card + 1, .card = 4_GiB}).fits);

  const data::Dataset some =
      data::from_tensors(host_normal({32, side, side, 3}, float32), host_labels({32}, 2));
  memory::set_limit(default_device().is_cpu() ? 96_MiB : 4_MiB);
  const std::int64_t largest = trainer.largest_batch(some);
  ASSERT_TRUE(largest > 1 && largest < some.samples()) << largest;
  trainer.fit(some, {.batch_size = largest, .max_steps = 1});
  EXPECT_THROW(trainer.fit(some, {.batch_size = largest + 1, .max_steps = 1}), OutOfMemory);
}

}  // namespace
}  // namespace tare::test
