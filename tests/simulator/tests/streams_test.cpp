#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "simulator/tests/fixture.h"

namespace tare::simulator {
namespace {

TEST_F(Simulator, StreamsRaceUnlessAnEventOrdersThem) {
  int* at = ints(1);
  cudaStream_t other = new_stream();
  for (const bool ordered : {false, true}) {
    std::set<int> winners;
    for (int seed = 0; seed < 30; ++seed) {
      set_seed(seed);
      ASSERT_OK(launch(stream, 1, 1, store, at, 1));
      if (ordered) cudaStreamWaitEvent(other, mark(stream), 0);
      ASSERT_OK(launch(other, 1, 1, store, at, 2));
      ASSERT_OK(cudaStreamSynchronize(other));
      winners.insert(read(at, 1)[0]);
    }
    EXPECT_EQ(winners, (ordered ? std::set{2} : std::set{1, 2}));
  }
}

TEST_F(Simulator, ACopyHappensOnlyOnceTheHostWaits) {
  int value = 0;
  ASSERT_OK(cudaMemcpyAsync(&value, ints(1), sizeof(int), cudaMemcpyDeviceToHost, stream));
  EXPECT_EQ(value, 0);
  ASSERT_OK(cudaStreamSynchronize(stream));
  EXPECT_EQ(value, -1);
}

TEST_F(Simulator, WorkIsDoneWhenTheHostLooksAfterAPause) {
  int* at = ints(1);
  for (int seed = 0; seed < 3; ++seed) {
    set_seed(seed);
    for (int i = 0; i < 20; ++i) ASSERT_OK(launch(stream, 1, 1, store, at, i));
    cudaEvent_t done = mark(stream);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    EXPECT_EQ(cudaEventQuery(done), cudaSuccess);
  }
}

TEST_F(Simulator, CapturedWorkRunsOnlyAtReplayWithItsArgumentsFrozen) {
  int* at = ints(1);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  ASSERT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  ASSERT_OK(launch(stream, 1, 1, store, at, 5));
  ASSERT_OK(cudaStreamEndCapture(stream, &graph));
  ASSERT_OK(cudaGraphInstantiate(&replay, graph, 0));
  ASSERT_OK(cudaGraphDestroy(graph));
  EXPECT_EQ(read(at, 1)[0], -1);
  ASSERT_OK(cudaGraphLaunch(replay, stream));
  EXPECT_EQ(read(at, 1)[0], 5);
  ASSERT_OK(cudaFree(at));
  EXPECT_VIOLATION((cudaGraphLaunch(replay, stream), cudaStreamSynchronize(stream)),
                   "outside any allocation");
  ASSERT_OK(cudaGraphExecDestroy(replay));
}

TEST_F(Simulator, ForbiddenCallsSpoilACapture) {
  int* at = ints(1);
  cudaStream_t other = new_stream();
  cudaEvent_t outside = mark(other);
  void* unused = nullptr;
  const std::function<void()> mistakes[] = {
      [&] { cudaStreamSynchronize(stream); }, [&] { cudaMalloc(&unused, 4); },
      [&] { cudaEventQuery(mark(stream)); }, [&] { cudaStreamWaitEvent(stream, outside, 0); },
      [&] {  // A fork that is never joined.
        cudaStreamWaitEvent(other, mark(stream), 0);
        launch(other, 1, 1, store, at, 1);
      }};
  for (const auto& mistake : mistakes) {
    cudaGraph_t graph = nullptr;
    ASSERT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    mistake();
    EXPECT_NE(cudaStreamEndCapture(stream, &graph), cudaSuccess) << "mistake " << &mistake - mistakes;
  }
}

TEST_F(Simulator, AStallHoldsOnlyTheStreamsThatExist) {
  int* at = ints(1);
  ASSERT_OK(launch(stream, 1, 1, store, at, 1));
  stall(0);
  cudaStream_t held = std::exchange(stream, new_stream());
  cudaEvent_t done = mark(held);
  for (int i = 0; i < 50; ++i) EXPECT_EQ(cudaEventQuery(done), cudaErrorNotReady);
  EXPECT_EQ(read(at, 1)[0], -1);
  resume(0);
  ASSERT_OK(cudaEventSynchronize(done));
  EXPECT_EQ(read(at, 1)[0], 1);
}

TEST_F(Simulator, ATraceHasWhatWasQueuedButNotWhatWasCaptured) {
  int* at = ints(4);
  cudaStream_t other = new_stream();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  start_trace();
  ASSERT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  ASSERT_OK(cudaMemcpyAsync(at, at + 2, 8, cudaMemcpyDeviceToDevice, stream));
  mark(stream);
  ASSERT_OK(cudaStreamEndCapture(stream, &graph));
  ASSERT_OK(cudaGraphInstantiate(&replay, graph, 0));
  ASSERT_OK(launch(other, 1, 1, store, at, 1));
  cudaEvent_t event = mark(other);
  ASSERT_OK(cudaStreamWaitEvent(stream, event, 0));
  ASSERT_OK(cudaGraphLaunch(replay, stream));
  using enum Traced::Kind;
  using Entries = std::vector<std::tuple<Traced::Kind, const void*, std::string, const void*, std::size_t>>;
  Entries seen;
  for (const Traced& t : stop_trace()) seen.emplace_back(t.kind, t.stream, t.name, t.event, t.bytes);
  EXPECT_EQ(seen, (Entries{{work, other, "a kernel", nullptr, 0},
                           {record, other, "", event, 0},
                           {wait, stream, "", event, 0},
                           {work, stream, "cudaMemcpyAsync", nullptr, 8}}));
  ASSERT_OK(cudaStreamSynchronize(stream));
}

TEST_F(Simulator, AnInjectedFailureComesWhenAskedFor) {
  inject("cudaSetDevice", {.code = cudaErrorInvalidValue, .after = 1});
  EXPECT_EQ(cudaSetDevice(0), cudaSuccess);
  EXPECT_EQ(cudaSetDevice(0), cudaErrorInvalidValue);
  EXPECT_EQ(cudaSetDevice(0), cudaSuccess);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace tare::simulator
