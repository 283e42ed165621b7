// Checks how compiled steps are captured and replayed as CUDA graphs.

#include "base/scoped.h"
#include "simulator/control.h"
#include "support/environment.h"
#include "support/expect.h"
#include "support/log.h"
#include "tensor/impl.h"

namespace tare::test {
namespace {

using simulator::calls;

std::int64_t launches() {
  return calls("cudaLaunchKernelEx") + calls("cudaLaunchKernel") + calls("cublasGemmStridedBatchedEx") +
         calls("cudnnBackendExecute");
}

class Graphs : public testing::Test {
 protected:
  static auto three_products() {
    return compile([](const Tensor& x) { return sum(matmul(matmul(matmul(x, x), x), x)); });
  }

  Scoped<bool> unpoisoned{poison_new_tensors(), false};  // Poisoning would add a launch.
};

TEST_F(Graphs, ASteadyTinyMlpStepIsOneGraphLaunchAndNoWait) {
  nn::Sequential model;
  for (int i = 0; i < 3; ++i) model.add(nn::Dense(16)).add(nn::PReLU());
  const nn::Trainer trainer(model.add(nn::Dense(1)), nn::Adam(), nn::binary_cross_entropy);
  const auto data = data::from_tensors(zeros({80, 100}, {.device = Device::cpu()}),
                                       ones({80, 1}, {.device = Device::cpu()}))
                        .batch(8);
  const auto cost_of = [&](int steps) {
    const auto counts = [] {
      return std::array{launches(), calls("cudaGraphLaunch"), simulator::synchronizations(),
                        calls("cudaMemcpyAsync")};
    };
    auto cost = counts();
    trainer.fit(data, {.max_steps = steps});
    for (std::size_t i = 0; i < cost.size(); ++i) cost[i] = counts()[i] - cost[i];
    return cost;
  };
  cost_of(2);
  const auto two = cost_of(2);
  const auto seven = cost_of(7);
  EXPECT_EQ(seven[0], two[0]) << "kernel launches";
  EXPECT_EQ(seven[1], two[1] + 5) << "graph launches";
  EXPECT_EQ(seven[2], two[2]) << "waits";
  EXPECT_EQ(seven[3], two[3] + 2 * 5) << "the uploads of inputs and targets";
}

TEST_F(Graphs, LengthsAreUploadedOnceAndSplitNoGraph) {
  const nn::Sequential model{nn::Dense(2), nn::Attention(), nn::GlobalAveragePool()};
  const nn::Trainer trainer(model, nn::SGD(), nn::cross_entropy);
  const data::Batch batch{with_lengths(ones({2, 3, 2}, {.device = Device::cpu()}), Tensor::from({1, 3})),
                          Tensor::from({0, 1})};
  for (int i = 0; i < 2; ++i) trainer.train_on_batch(batch);
  const auto [graphs, copies] = std::pair(calls("cudaGraphLaunch"), calls("cudaMemcpyAsync"));
  trainer.train_on_batch(batch);
  EXPECT_EQ(calls("cudaGraphLaunch"), graphs + 1);
  EXPECT_EQ(calls("cudaMemcpyAsync"), copies + 5)
      << "inputs, lengths and targets up; the loss and the status down";
}

TEST_F(Graphs, AFailedCaptureFallsBackToLaunchesAndWarnsOnce) {
  const Log log;
  for (const char* call : {"cudaStreamBeginCapture", "cublasGemmStridedBatchedEx", "cudaStreamEndCapture",
                           "cudaGraphInstantiate"}) {
    const auto step = three_products();
    step(ones({2, 2}));
    const std::int64_t graphs = calls("cudaGraphLaunch");
    simulator::inject(call);
    for (int i = 0; i < 3; ++i) EXPECT_EQ(step(ones({2, 2})).item<int>(), 32) << call;
    EXPECT_EQ(calls("cudaGraphLaunch"), graphs);
  }
  ASSERT_EQ(log.lines.size(), 1);
  EXPECT_TRUE(contains(log.lines[0], {"launch by launch", "cudaStreamBeginCapture"}));
}

TEST_F(Graphs, SegmentsGoAroundAVisitToTheHost) {
  const auto step = compile([](const Tensor& x) {
    const Tensor there = matmul(matmul(x, x), x).to(Device::cpu()) + 1;
    const Tensor back = there.to(x.device());
    return sum(matmul(matmul(back, x), x));
  });
  step(ones({2, 2}));
  const std::int64_t graphs = calls("cudaGraphLaunch");
  EXPECT_EQ(step(full({2, 2}, 2)).item<int>(), 33 * 16 * 4);
  EXPECT_EQ(calls("cudaGraphLaunch"), graphs + 2);
}

TEST_F(Graphs, AreCapturedAgainWhenTheArenaMoves) {
  const auto step = three_products();
  Tensors squatters;
  for (int i = 0; i < 6; ++i) {
    EXPECT_EQ(step(ones({2, 2})).item<int>(), 32);
    if (i % 2 == 1) memory::release_cache();
    squatters.push_back(full({256}, 7));
  }
  EXPECT_EQ(values(concat(squatters)), Values(6 * 256, 7));
}

TEST_F(Graphs, CanBeSwitchedOff) {
  const Variable off("TARE_DISABLE", "graphs");
  const auto step = three_products();
  const std::int64_t captures = calls("cudaStreamBeginCapture");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(step(ones({2, 2})).item<int>(), 32);
  EXPECT_EQ(calls("cudaStreamBeginCapture"), captures);
}

TEST(GeneratedKernels, ServeEveryBatchSizeAndExplainAFailedCompilation) {
  const auto step = compile([](const Tensor& x, const Tensor& bias) { return sum((x + bias) * 123, 0); });
  simulator::inject("nvrtcCompileProgram");
  EXPECT_ERROR(step(ones({8, 3}), ones({3})), DeviceError, "TARE_DISABLE=fuse", "error");
  const std::int64_t compilations = calls("nvrtcCompileProgram");
  for (const int batch : {8, 5}) EXPECT_EQ(values(step(ones({batch, 3}), ones({3}))), Values(3, batch * 246));
  EXPECT_EQ(calls("nvrtcCompileProgram"), compilations + 1);
}

TEST(GeneratedKernels, AreUnloadedOnlyAfterTheyHaveRun) {
  const Tensor x = compile([](const Tensor& y) { return y * 321 + 1; })(ones({2}));
  const std::int64_t unloads = calls("cudaLibraryUnload");
  // Enough other kernels to push it out of the cache.
  const auto other = compile([](const Tensor& y) { return -abs(y); }, {.max_recordings = 1});
  set_verbosity(LogLevel::silent);
  for (int size = 2; size < 1100; ++size) other(empty({size}));
  EXPECT_GT(calls("cudaLibraryUnload"), unloads);
  EXPECT_EQ(values(x), Values(2, 322));
}

}  // namespace
}  // namespace tare::test
