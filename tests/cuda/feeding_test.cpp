// How batches reach the GPU.
#include "simulator/control.h"
#include "support/expect.h"

namespace tare::test {
namespace {

using simulator::Traced;
constexpr std::int64_t row = 1 << 14;  // One row is 64 KiB.

data::Dataset pinned_rows(const Tensor& table, std::int64_t batch) {
  return data::from_tensors(table).batch(batch).prefetch({.pin_for = default_device()});
}

TEST(Feeding, PinnedBatchesArriveWholeUnderAnySchedule) {
  const Tensor table = Tensor::from(values(counting({8 * row})), {8, row});
  for (int seed = 0; seed < 10; ++seed) {
    simulator::set_seed(seed);
    Tensors arrived;
    for (const data::Batch& batch : pinned_rows(table, 1)) {
      arrived.push_back(batch.inputs.to(default_device()));
      Tensor(batch.inputs).fill(-1);
    }
    ASSERT_TRUE(values(concat(arrived)) == values(table));
  }
}

TEST(Feeding, ABatchLargerThanTheSlotsUnderACapArrivesWhole) {
  const Tensor table = arange(300 * row, {.dtype = int32, .device = Device::cpu()});
  memory::set_limit(default_device(), 64_MiB);
  const Tensor arrived = pinned_rows(table, 300 * row).begin()->inputs.to(default_device());
  EXPECT_TRUE(arrived.to_vector<int>() == table.to_vector<int>());
}

TEST(Feeding, FitCopiesOnAStreamOfItsOwnAndGivesTheMemoryBack) {
  const nn::Trainer trainer(nn::Dense(1), nn::SGD(), nn::mse);
  const Tensor x = zeros({6, row}, {.device = Device::cpu()}), y = zeros({6, 1}, {.device = Device::cpu()});
  trainer.fit(x, y, {.batch_size = 2});
  const Bytes free = device_info(default_device()).free_memory;
  const std::int64_t pinned = simulator::calls("cudaHostAlloc") - simulator::calls("cudaFreeHost");
  simulator::start_trace();
  trainer.fit(x, y, {.batch_size = 2});
  std::vector<Traced> copies = simulator::stop_trace();
  std::erase_if(copies, [](const Traced& entry) { return entry.bytes != 2 * row * sizeof(float); });
  ASSERT_EQ(copies.size(), 6);  // Each batch crosses the bus, and then moves into its slot.
  for (std::size_t i = 0; i < copies.size(); i += 2) EXPECT_NE(copies[i].stream, copies[i + 1].stream);
  EXPECT_EQ(device_info(default_device()).free_memory, free);
  EXPECT_EQ(simulator::calls("cudaHostAlloc") - simulator::calls("cudaFreeHost"), pinned);
}

TEST(Feeding, ReplicasCopyTheirSharesOfPinnedBatches) {
  const Tensor x = sin(counting({24, row / 2})).to(Device::cpu()), y = slice(x, 1, {0, 1});
  const auto weights = [&](bool prefetch) {
    set_seed(0);
    const nn::Dense model(1);
    const nn::Trainer trainer(model, nn::SGD({.learning_rate = 1e-5}), nn::mse,
                              {.strategy = distributed::MirroredStrategy(), .prefetch = prefetch});
    trainer.fit(x, y, {.epochs = 2, .batch_size = 4});
    return values(model.parameters()[0].parameter.value());
  };
  const Values expected = weights(false);
  const std::int64_t slots = simulator::calls("cudaMalloc");
  EXPECT_TRUE(weights(true) == expected);
  EXPECT_GT(simulator::calls("cudaMalloc"), slots);
}

TEST(Feeding, TheNextBatchCrossesWhileTheMainStreamIsBusy) {
  const Tensor table = ones({2, row}, {.device = Device::cpu()});
  const auto next = pinned_rows(table, 1).begin();
  const Tensor target = zeros({1, row}), batch = next->inputs;
  synchronize();
  simulator::stall(0);
  target.copy_from(batch);  // Returns once the bytes are on the GPU.
  batch.fill(0);
  simulator::resume(0);
  EXPECT_EQ(sum(target).item<float>(), row);
}

TEST(Feeding, WorksWithoutPinnedMemoryOrSlots) {
  const Tensor table = ones({1, row}, {.device = Device::cpu()}), target = zeros({1, row});
  for (const char* call : {"cudaHostAlloc", "cudaMalloc"}) {
    target.fill(0);
    simulator::inject(call, {.code = 2});
    target.copy_from(pinned_rows(table, 1).begin()->inputs);
    EXPECT_EQ(sum(target).item<float>(), row);
  }
}

TEST(Feeding, PinnedBatchesKeepTheGpuOpen) {
  const Tensor batch = pinned_rows(ones({1, row}, {.device = Device::cpu()}), 1).begin()->inputs;
  EXPECT_ERROR(shutdown(default_device()), ValueError, "pinned");
}

}  // namespace
}  // namespace tare::test
