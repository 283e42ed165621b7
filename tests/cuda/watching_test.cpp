// Tests NVML, NVTX, and the GPU calls made by the profiler and by the check for a non-finite loss.
#include "nn/runs/support.h"
#include "simulator/control.h"

namespace tare::test {
namespace {

TEST(Watching, EachGpuHasItsOwnSensorsAndMayLackSome) {
  simulator::sensors(1) = {40, 71, 0x4};
  EXPECT_EQ(device_health(Device::cuda(0)).value().celsius, 30);
  simulator::inject("nvmlDeviceGetUtilizationRates");
  const DeviceHealth health = device_health(Device::cuda(1)).value();
  EXPECT_EQ(health.load, std::nullopt);
  EXPECT_EQ(health.celsius, 71);
  EXPECT_EQ(health.throttling, Throttling::power_cap);
  EXPECT_FALSE(device_health(Device::cpu()));
  simulator::sensors(1) = {};
}

TEST(Watching, TheEpochShowsLoadAndTemperatureAndWarnsOfThrottling) {
  const Task task;
  const Log log;
  set_verbosity(LogLevel::info);
  simulator::sensors(0) = {93, 88, 0x40};
  task.trainer.fit(task.batches());
  simulator::sensors(0) = {};
  ASSERT_EQ(log.lines.size(), 2);
  EXPECT_TRUE(contains(log.lines[0], {"GPU 93% 88 C"}));
  EXPECT_TRUE(contains(log.lines[1], {"cuda:0 is throttling", "too hot"}));
}

TEST(Watching, NeitherCallbacksNorTheProfilerWaitAtEachStep) {
  const Folder folder;
  const Task task;
  const auto waits_in = [&](int steps) {
    const std::int64_t before = simulator::synchronizations();
    task.trainer.fit(task.samples.take(16).batch(4).repeat(),
                     {.steps_per_epoch = steps, .callbacks = {nn::TensorBoard(folder.path())}});
    return simulator::synchronizations() - before;
  };
  waits_in(3);
  EXPECT_EQ(waits_in(3), waits_in(6));

  const Tensor x = ones({4, 4});
  Profiler profiler;
  matmul(x, x);
  const std::int64_t before = simulator::synchronizations();
  for (int i = 0; i < 9; ++i) matmul(x, x);
  EXPECT_EQ(simulator::synchronizations(), before);
}

TEST(Watching, TheTraceHasALaneForEachStream) {
  const Folder folder;
  const Task task(0, 2);
  Profiler profiler;
  task.trainer.fit(task.batches(), {.epochs = 2});
  profiler.stop().write_trace(folder.path() + "/trace.json");
  EXPECT_TRUE(contains(folder.read("trace.json"), {"cuda:0 ops", "cuda:1 ops", "cuda:1 collectives",
                                                   "live on cuda:1", "all_reduce of float64"}));
}

TEST(Watching, NvtxRangesNest) {
  const Task task;
  set_nvtx_ranges(true);
  task.trainer.fit(task.batches());
  set_nvtx_ranges(false);
  EXPECT_TRUE(contains(simulator::nvtx_ranges(), {"training step/matmul\n", "wait for input\n"}));
}

}  // namespace
}  // namespace tare::test
