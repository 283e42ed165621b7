// Checks the GPU calls that offloaded and sharded optimizer state make, and what happens when those calls
// fail.
#include "nn/memory/heavy_model.h"
#include "simulator/control.h"

namespace tare::test {
namespace {

data::Batch two_heavy_samples() { return {host_normal({2, heavy_width}, float32), host_labels({2}, 3)}; }

TEST(OffloadedState, MovesBothWaysOnOtherStreamsWhileBackwardGoesOnAndTheHostDoesNotWait) {
  using simulator::Traced;
  const Heavy heavy(offloading_to("")), plain;
  const data::Batch batch = two_heavy_samples();
  const auto waits_of = [&](const Heavy& own) {
    for (int step = 0; step < 2; ++step) own.trainer.train_on_batch(batch);
    const std::int64_t before = simulator::synchronizations();
    simulator::start_trace();
    own.trainer.train_on_batch(batch);
    return simulator::synchronizations() - before;
  };
  const std::int64_t usual_waits = waits_of(plain);
  simulator::stop_trace();
  EXPECT_EQ(waits_of(heavy), usual_waits);
  const std::vector<Traced> trace = simulator::stop_trace();

  const auto last_product = std::find_if(trace.rbegin(), trace.rend(),
                                         [](const Traced& item) { return item.name.starts_with("cublas"); });
  std::map<const void*, std::size_t> moved, moved_early;
  for (const Traced& item : trace) {
    if (item.name != "cudaMemcpyAsync" || item.stream == last_product->stream) continue;
    moved[item.stream] += item.bytes;
    if (&item < &*last_product) moved_early[item.stream] += item.bytes;
  }
  ASSERT_EQ(moved.size(), 2);
  for (const auto& [stream, bytes] : moved) {
    EXPECT_EQ(bytes, 2 * heavy_layers * heavy_layer_bytes.count());
    EXPECT_GE(moved_early[stream], bytes / 2);
  }
}

TEST(OffloadedState, AHostThatCannotPinItChangesNothing) {
  constexpr int out_of_memory = 2;
  const Values expected = Heavy().trained();
  const Heavy heavy(offloading_to(""), nn::Adam(), {.prefetch = false});
  simulator::inject("cudaHostAlloc", {.code = out_of_memory, .after = 5, .times = 100});
  EXPECT_ERROR(heavy.trained(), OutOfMemory, "cannot pin", "offload_folder");
  simulator::inject("cudaHostAlloc", {.times = 0});
  EXPECT_EQ(heavy.trained(), expected);
}

TEST(ShardedUpdates, LeaveTheWeightsOfACompletedStepWhereverNcclFails) {
  constexpr int system_error = 2;
  const data::Batch batch = two_heavy_samples();
  const auto after_steps = [&](const Heavy& heavy, int steps) {
    for (int step = 0; step < steps; ++step) heavy.trainer.train_on_batch(batch);
    return all_weights(heavy.model);
  };
  const Heavy undisturbed({}, nn::Adam(), {.strategy = mirrored(2)});
  const std::vector<Values> expected{after_steps(undisturbed, 1), after_steps(undisturbed, 1),
                                     after_steps(undisturbed, 1)};
  for (const std::string call : {"ncclReduceScatter", "ncclAllGather"}) {
    for (const int after : {0, 7}) {
      const nn::Strategy two = mirrored(2);
      const Heavy heavy({}, nn::Adam(), {.strategy = two});
      after_steps(heavy, 1);
      simulator::inject(call, {.code = system_error, .after = after});
      EXPECT_ERROR(after_steps(heavy, 1), DeviceError, "NCCL");
      const auto reached = std::ranges::find(expected, all_weights(heavy.model)) - expected.begin();
      ASSERT_LT(reached, 2) << call << after;
      EXPECT_EQ(after_steps(heavy, 1), expected[reached + 1]);
      EXPECT_TRUE(all_alike(two, heavy.model));
    }
  }
}

TEST(ShardedUpdates, AGpuThatStallsSpoilsNoWeights) {
  const nn::Strategy two = distributed::MirroredStrategy({.timeout = std::chrono::seconds(2)});
  const Heavy patient({}, nn::Adam(), {.strategy = mirrored(2)}), heavy({}, nn::Adam(), {.strategy = two});
  const Values expected = patient.trained({.epochs = 2}), before = heavy.trained();
  simulator::stall(1);
  EXPECT_ERROR(heavy.trained(), ReplicaError, "replica 1", "has stalled");
  EXPECT_EQ(all_weights(heavy.model), before);
  simulator::resume(1);
  EXPECT_EQ(heavy.trained(), expected);
}

}  // namespace
}  // namespace tare::test
