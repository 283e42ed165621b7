// The epoch's line, the placement log and the timeline. tests/cuda has the GPU's load and temperature.
#include <thread>

#include "support/files.h"
#include "support/log.h"
#include "support/replicas.h"

namespace tare::test {
namespace {

class WhyIsItSlow : public testing::Test {
 protected:
  std::string log_of(const data::Dataset& batches) {
    const Log log;
    set_verbosity(LogLevel::info);
    trainer.fit(batches);
    return testing::PrintToString(log.lines);
  }

  data::Dataset rows = data::from_tensors(host_normal({8, 3}, float32), host_normal({8, 1}, float32));
  nn::Sequential model{nn::Dense(1)};
  nn::Trainer trainer{model, nn::SGD(), nn::mse};
};

TEST_F(WhyIsItSlow, TheEpochSaysWhenItIsTheInput) {
  EXPECT_FALSE(contains(log_of(rows.batch(8)), {"bottleneck"}));
  const auto slow = [](const data::Sample& sample) {
    std::this_thread::sleep_for(std::chrono::milliseconds(80));
    return sample;
  };
  EXPECT_TRUE(contains(log_of(rows.map(slow).batch(8)),
                       {"samples/s", "peak", "input wait", "Input is the bottleneck"}));
}

TEST_F(WhyIsItSlow, OneSwitchLogsTheDeviceOfEachOp) {
  const std::string line =
      to_string(default_device()) + ": matmul(float32 [4, 3], float32 [3, 1]) in 0 (Dense)";
  EXPECT_FALSE(contains(log_of(rows.batch(4)), {"matmul"}));
  set_placement_log(true);
  const std::string log = log_of(rows.batch(4));
  set_placement_log(false);
  EXPECT_TRUE(contains(log, {line}));
  EXPECT_EQ(log.find(line), log.rfind(line));
}

TEST_F(WhyIsItSlow, ATimelineShowsOpsInputCopiesCollectivesAndMemory) {
  NEEDS_REPLICAS(2);
  const Folder folder;
  Profiler profiler;
  nn::Trainer(model, nn::SGD(), nn::mse, {.strategy = mirrored(2)}).fit(rows.batch(4));
  profiler.stop().write_trace(folder.path() + "/trace.json");
  const std::string trace = folder.read("trace.json");
  EXPECT_TRUE(contains(trace, {R"("matmul","cat":"op")", R"("batch","cat":"input")",
                               R"("all_reduce","cat":"collective")", R"("cat":"memory")", "replica 1"}));
  EXPECT_EQ(contains(trace, {R"("upload","cat":"copy")"}), !default_device().is_cpu());
}

}  // namespace
}  // namespace tare::test
