// Checks the GPU and NCCL calls that replicas make, and what happens when those calls fail.
#include "support/replicas.h"

#include <climits>
#include <thread>

#include "simulator/control.h"

namespace tare::test {
namespace {

using namespace std::chrono_literals;
using simulator::Traced;
using Trace = std::vector<Traced>;

Trace trace_of(const std::function<void()>& action) {
  simulator::start_trace();
  action();
  return simulator::stop_trace();
}

std::size_t bytes_of(const Trace& trace, int device, std::string_view name) {
  std::size_t bytes = 0;
  for (const Traced& item : trace) bytes += item.device == device && item.name == name ? item.bytes : 0;
  return bytes;
}

class Replicas : public testing::Test {
 protected:
  nn::Trainer trainer_with(const distributed::MirroredOptions& options,
                           Execution execution = Execution::recorded) {
    strategy = distributed::MirroredStrategy(options);
    return {model,
            nn::SGD({.momentum = 0.9}),
            nn::cross_entropy,
            {.strategy = strategy, .compile = {.execution = execution}}};
  }

  void expect_no_change_and_recovery(const nn::Trainer& trainer, const Values& before) const {
    EXPECT_EQ(all_weights(model), before);
    trainer.train_on_batch(batch);
    EXPECT_NE(all_weights(model), before);
    EXPECT_TRUE(all_alike(strategy, model));
  }

  nn::Sequential model{nn::Dense(8), nn::Dense(8), nn::Dense(8), nn::Dense(8)};
  data::Batch batch{host_normal({7, 8}, float32), host_labels({7}, 8)};
  nn::Strategy strategy;
};

TEST_F(Replicas, TheFirstBucketIsSummedWhileBackwardGoesOn) {
  for (const Execution execution : {Execution::recorded, Execution::eager}) {
    constexpr std::size_t layer_bytes = (8 * 8 + 8) * sizeof(float);
    const nn::Trainer trainer = trainer_with({.bucket_size = Bytes(layer_bytes)}, execution);
    for (int step = 0; step < 2; ++step) trainer.train_on_batch(batch);
    Trace trace = trace_of([&] { trainer.train_on_batch(batch); });
    std::erase_if(trace, [](const Traced& item) { return item.device != 1; });

    const auto is_product = [](const Traced& item) { return item.name.starts_with("cublas"); };
    const auto first_sum = std::ranges::find(trace, "ncclAllReduce", &Traced::name);
    const auto last_product = std::ranges::find_if(trace.rbegin(), trace.rend(), is_product).base() - 1;
    ASSERT_LT(first_sum, last_product);
    EXPECT_EQ(first_sum->bytes, layer_bytes);
    EXPECT_NE(first_sum->stream, last_product->stream);

    // It waits for an event that comes before the products of three more layers, and they do not wait for it.
    const auto waits_on = [](const void* stream) {
      return
          [stream](const Traced& item) { return item.kind == Traced::Kind::wait && item.stream == stream; };
    };
    const auto wait =
        std::find_if(std::reverse_iterator(first_sum), trace.rend(), waits_on(first_sum->stream));
    const auto record = std::find_if(wait, trace.rend(), [&](const Traced& item) {
      return item.kind == Traced::Kind::record && item.event == wait->event;
    });
    ASSERT_NE(record, trace.rend());
    EXPECT_EQ(record->stream, last_product->stream);
    EXPECT_EQ(std::count_if(record.base(), trace.end(), is_product), 5);
    EXPECT_TRUE(std::none_of(first_sum, last_product, waits_on(last_product->stream)));
    EXPECT_TRUE(std::any_of(last_product, trace.end(), waits_on(last_product->stream)));
  }
}

TEST_F(Replicas, ASteadyStepUploadsItsSliceAndSendsOnlyGradients) {
  const nn::Trainer trainer = trainer_with({});
  for (int step = 0; step < 2; ++step) trainer.train_on_batch(batch);
  const std::int64_t graphs = simulator::calls("cudaGraphLaunch");
  const std::size_t allocations = memory::stats(Device::cuda(1)).allocations;
  const Trace trace = trace_of([&] { trainer.train_on_batch(batch); });

  // Both also download a loss with its count and a status word, and read one byte at the barrier.
  constexpr std::size_t sample = 8 * sizeof(float) + sizeof(std::int64_t),
                        others = 16 + sizeof(StatusWord) + 1;
  EXPECT_EQ(bytes_of(trace, 0, "cudaMemcpyAsync"), 4 * sample + others);
  EXPECT_EQ(bytes_of(trace, 1, "cudaMemcpyAsync"), 3 * sample + others);
  EXPECT_EQ(bytes_of(trace, 1, "ncclAllReduce"), all_weights(model).size() * sizeof(float) + 1);
  EXPECT_EQ(bytes_of(trace, 1, "ncclBroadcast"), 0U);
  EXPECT_EQ(simulator::calls("cudaGraphLaunch") - graphs, 2 * 3)
      << "one for the gradients, one for the scores and their check, and one after the barrier";
  EXPECT_EQ(memory::stats(Device::cuda(1)).allocations, allocations);
}

TEST_F(Replicas, SparseGradientsTravelAsRows) {
  model = {nn::Embedding(10'000, 8, {.sparse = true})};
  batch.inputs = host_labels({7}, 10'000);
  const nn::Trainer trainer = trainer_with({});
  trainer.train_on_batch(batch);
  const Trace trace = trace_of([&] { trainer.train_on_batch(batch); });
  EXPECT_EQ(bytes_of(trace, 0, "ncclAllGather"), 4 * (8 * sizeof(float) + sizeof(std::int64_t)));
  EXPECT_EQ(bytes_of(trace, 0, "ncclAllReduce"), 1U);
}

TEST_F(Replicas, OneNeedsNoNccl) {
  const std::int64_t before = simulator::calls("ncclGetUniqueId");
  trainer_with({.devices = {Device::cuda(1)}}).train_on_batch(batch);
  EXPECT_EQ(simulator::calls("ncclGetUniqueId"), before);
  EXPECT_EQ(model.parameters()[0].parameter.value().device(), Device::cuda(1));
  EXPECT_ERROR(distributed::MirroredStrategy({.replicas = 3}), DeviceError, "the machine has 2");
}

TEST_F(Replicas, WeightsAndStateMoveToTheirDevices) {
  const auto train = [&](const nn::Strategy& second) {
    set_seed(0);
    const nn::Dense layer(8, {.dtype = float64});
    const nn::Adam adam({.learning_rate = 0.1});
    const data::Batch wide{Tensor(batch.inputs).to(float64), batch.targets};
    const Device gpu = set_default_device(Device::cpu());
    nn::Trainer(layer, adam, nn::cross_entropy).train_on_batch(wide);
    nn::Trainer(layer, adam, nn::cross_entropy, {.strategy = second}).train_on_batch(wide);
    set_default_device(gpu);
    return all_weights(layer);
  };
  EXPECT_TRUE(near(train(mirrored(2)), train({}), rounding));
}

TEST_F(Replicas, DataOnAGpuIsNotCopiedWhole) {
  const Tensor all = zeros({1 << 16});
  const Tensor some = slice(all, 0, {.stop = 4});
  const Trace trace =
      trace_of([&] { mirrored(2).run([&](const nn::Replica& replica) { replica.shard(some); }); });
  EXPECT_LT(bytes_of(trace, 1, "cudaMemcpyAsync"), 100U);
}

TEST_F(Replicas, NoCollectiveStartsUnlessAllHaveTheirMemory) {
  const nn::Trainer trainer = trainer_with({});
  trainer.train_on_batch(batch);
  const Values before = all_weights(model);
  const data::Batch large{host_normal({200, 8}, float32), host_labels({200}, 8)};
  backend(Device::cuda(1)).allocator().refuse_after(0);
  const std::int64_t sums = simulator::calls("ncclAllReduce");
  EXPECT_ERROR(trainer.train_on_batch(large), OutOfMemory, "on cuda:1", "on replica 1");
  EXPECT_EQ(simulator::calls("ncclAllReduce"), sums);
  backend(Device::cuda(1)).allocator().refuse_after({});
  expect_no_change_and_recovery(trainer, before);
}

TEST_F(Replicas, AGpuThatStallsIsNamedAndNoStepCommitsAfterTheAbort) {
  const nn::Trainer patient = trainer_with({});  // Keeps the compiled kernels loaded.
  patient.train_on_batch(batch);
  const std::size_t bytes = live_bytes();
  for (const int victim : {1, 0}) {
    {
      const nn::Trainer trainer = trainer_with({.timeout = 2s});
      for (int step = 0; step < 2; ++step) trainer.train_on_batch(batch);
      const Values before = all_weights(model);
      simulator::stall(victim);
      EXPECT_ERROR(trainer.fit(batch.inputs, batch.targets), ReplicaError,
                   "replica " + std::to_string(victim), "has stalled", "all_reduce");
      simulator::resume(victim);
      expect_no_change_and_recovery(trainer, before);
      strategy = {};
    }
    for (int i = 0; i < 3000 && live_bytes() != bytes; ++i) std::this_thread::sleep_for(10ms);
    EXPECT_EQ(live_bytes(), bytes);
  }
}

TEST_F(Replicas, NoThreadIsStartedForACollective) {
  const std::int64_t before = simulator::calls("nccl launch thread");
  trainer_with({}).train_on_batch(batch);
  EXPECT_EQ(simulator::calls("nccl launch thread"), before);
}

// One rank fails before it has connected to the other, which then blocks inside NCCL. The simulator ends the
// process if a communicator is freed under that call, or used afterwards.
TEST_F(Replicas, ARankThatIsBlockedInNcclIsRevokedBeforeItIsAborted) {
  constexpr int system_error = 2;
  const int communicators = simulator::live_communicators();
  const std::int64_t revoked = simulator::calls("ncclCommRevoke");
  {
    const nn::Strategy two = mirrored(2);
    const auto meet = [](const nn::Replica& replica) { replica.barrier(); };
    simulator::inject("ncclAllReduce", {.code = system_error, .after = 1});
    EXPECT_ERROR(two.run(meet), DeviceError, "NCCL", "on replica");
    two.run(meet);
  }
  EXPECT_GT(simulator::calls("ncclCommRevoke"), revoked);
  EXPECT_EQ(simulator::live_communicators(), communicators);
}

TEST_F(Replicas, AConnectionThatNeverEndsTimesOut) {
  constexpr int in_progress = 7;
  const nn::Strategy two = distributed::MirroredStrategy({.timeout = 1s});
  const auto meet = [](const nn::Replica& replica) { replica.barrier(); };
  simulator::inject("ncclCommGetAsyncError", {.code = in_progress, .times = INT_MAX});
  EXPECT_ERROR(two.run(meet), ReplicaError, "has stalled", "NCCL");
  simulator::inject("ncclCommGetAsyncError", {.times = 0});
  mirrored(2).run(meet);
}

TEST_F(Replicas, AFailureOfNcclEndsTheStepAndTheNextConnectsAnew) {
  constexpr int system_error = 2;
  const int communicators = simulator::live_communicators();
  {
    const nn::Trainer trainer = trainer_with({.bucket_size = Bytes(256)});
    simulator::inject("ncclCommInitRankConfig", {.code = system_error, .after = 1});
    EXPECT_ERROR(trainer.train_on_batch(batch), DeviceError, "ncclCommInitRankConfig", "on replica");
    trainer.train_on_batch(batch);
    // In the first bucket, in a later one, and in the barrier before the commit.
    const std::int64_t first = simulator::calls("ncclAllReduce");
    trainer.train_on_batch(batch);
    const auto in_a_step = static_cast<int>(simulator::calls("ncclAllReduce") - first);
    for (const int after : {0, 1, 5, in_a_step - 2, in_a_step - 1}) {
      const Values before = all_weights(model);
      simulator::inject("ncclAllReduce", {.code = system_error, .after = after});
      EXPECT_ERROR(trainer.train_on_batch(batch), DeviceError, "NCCL", "on replica");
      expect_no_change_and_recovery(trainer, before);
    }
    strategy = {};
  }
  EXPECT_EQ(simulator::live_communicators(), communicators);
}

}  // namespace
}  // namespace tare::test
