// Mistakes that real NCCL answers with a hang, a crash or wrong values.
#include <cuda.h>

#include <utility>

#include "simulator/tests/nccl_fixture.h"

namespace tare::simulator {
namespace {

TEST_F(Nccl, RanksMustAgree) {
  connect(2);
  int *first = buffers[0], *second = buffers[1];
  const auto reduce = [&](ncclDataType_t type, ncclRedOp_t op) {
    ncclAllReduce(second, second, 1, type, op, comms[1], streams[1]);
  };
  const auto broadcast = [&](int r, int* at) {
    ncclBroadcast(at, at, 1, ncclInt32, r, comms[r], streams[r]);
  };
  EXPECT_VIOLATION((sum(0), sum(1, 2)), "disagree.*count 2.*count 1");
  EXPECT_VIOLATION((sum(0), reduce(ncclFloat32, ncclSum)), "disagree.*type 7.*type 2");
  EXPECT_VIOLATION((sum(0), reduce(ncclInt32, ncclMax)), "disagree.*max.*sum");
  EXPECT_VIOLATION((sum(0), broadcast(1, second)), "disagree.*ncclBroadcast.*ncclAllReduce");
  EXPECT_VIOLATION((broadcast(0, first), broadcast(1, second)), "disagree.*root 1.*root 0");
  const auto transfer = [&](int r) {
    if (r == 0) ncclSend(first, 1, ncclInt32, 1, comms[0], streams[0]);
    if (r == 1) ncclRecv(second, 2, ncclInt32, 0, comms[1], streams[1]);
  };
  EXPECT_VIOLATION(in_group(transfer), "disagree.*ncclRecv.*ncclSend");
}

TEST_F(Nccl, BuffersAreChecked) {
  connect(2);
  int* at = buffers[1];
  EXPECT_VIOLATION(ncclAllReduce(at, at + 1, 2, ncclInt32, ncclSum, comms[1], streams[1]), "overlap");
  EXPECT_VIOLATION(ncclAllGather(at, at, 2, ncclInt32, comms[1], streams[1]), "overlap");
  EXPECT_VIOLATION(ncclReduceScatter(at, at, 2, ncclInt32, ncclSum, comms[1], streams[1]), "overlap");
  EXPECT_VIOLATION((ncclGroupStart(), sum(0), sum(0)), "overlaps.*in one group");
  EXPECT_VIOLATION((sum(0, 9), sum(1, 9), get(0, 1)), "outside any allocation");
  EXPECT_VIOLATION((buffers[1] = buffers[0], sum(0), sum(1), get(0, 1)),
                   "on device 1: the send buffer reaches memory of device 0");
}

TEST_F(Nccl, StreamsAreChecked) {
  connect(2);
  EXPECT_VIOLATION((streams[0] = streams[1], sum(0)), "a stream of device 1");
  EXPECT_VIOLATION((cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeThreadLocal), sum(0)),
                   "being captured");
}

TEST_F(Nccl, WaitingForARankThatNeverComesIsADeadlock) {
  connect(2);
  settings().patience = 0.02;
  const auto poll = [&] {
    cudaSetDevice(0);
    cudaEvent_t event = mark(streams[0]);
    while (cudaEventQuery(event) == cudaErrorNotReady) continue;
  };
  ncclComm_t alone = nullptr;
  EXPECT_VIOLATION((sum(0), get(0, 1)), "deadlock.*rank 1, which has not launched");
  EXPECT_VIOLATION((sum(0), poll()), "deadlock.*rank 1, which has not launched");
  EXPECT_VIOLATION((sum(0), sum(1), ncclCommAbort(comms[1]), get(0, 1)),
                   "deadlock.*rank 1, which has aborted");
  EXPECT_VIOLATION(join(alone, 2, new_id(), 0, true), "deadlock: ncclCommInitRankConfig.*for rank 1");
  EXPECT_VIOLATION(ncclCommFinalize(comms[0]), "deadlock: ncclCommFinalize.*that of rank 1");
}

TEST_F(Nccl, CrossedCommunicatorsAreADeadlock) {
  connect(2);
  std::vector<ncclComm_t> others = comms;
  connect(2);
  settings().patience = 0.02;
  const auto cross = [&] {
    sum(0);
    std::swap(comms, others);
    sum(0), sum(1);
    std::swap(comms, others);
    sum(1);
  };
  EXPECT_VIOLATION((cross(), get(0, 1)), "deadlock.*queued it behind other work");
  for (ncclComm_t comm : others) ASSERT_OK(ncclCommDestroy(comm));
}

TEST_F(Nccl, AnEndedCommunicatorIsNotUsedAndLeavesNoWorkUnmatched) {
  connect(2);
  settings().patience = 0.02;
  EXPECT_VIOLATION((ncclCommDestroy(comms[0]), sum(0)), "used after ncclCommDestroy");
  EXPECT_VIOLATION((ncclCommAbort(comms[0]), settle(comms[0])), "used after ncclCommAbort");
  EXPECT_VIOLATION((sum(0), ncclCommDestroy(comms[0])), "unmatched work");
  EXPECT_VIOLATION((sum(0), ncclCommDestroy(comms[1])), "unmatched work");
  EXPECT_VIOLATION((ncclCommDestroy(comms[1]), sum(0)), "unmatched work");
}

TEST_F(Nccl, ACommunicatorServesOneThreadAtATime) {
  connect(2);
  const auto abort_elsewhere = [&] { std::thread([&] { ncclCommAbort(comms[0]); }).join(); };
  EXPECT_VIOLATION((ncclGroupStart(), sum(0), abort_elsewhere()), "two threads");
}

TEST_F(Nccl, NothingIsAllocatedOrLoadedAmidAHalfLaunchedCollective) {
  connect(2);
  void *pinned = nullptr, *unused = nullptr;
  cudaLibrary_t library = nullptr;
  ASSERT_OK(cudaHostAlloc(&pinned, 4, cudaHostAllocDefault));
  ASSERT_OK(sum(0));
  EXPECT_VIOLATION(cudaMalloc(&unused, 4), "cudaMalloc can deadlock");
  EXPECT_VIOLATION(cudaFree(buffers[0]), "cudaFree can deadlock");
  EXPECT_VIOLATION(cudaHostAlloc(&unused, 4, cudaHostAllocDefault), "cudaHostAlloc can deadlock");
  EXPECT_VIOLATION(cudaFreeHost(pinned), "cudaFreeHost can deadlock");
  EXPECT_VIOLATION(cuMemUnmap(0, 0), "cuMemUnmap can deadlock");
  EXPECT_VIOLATION(cudaLibraryLoadData(&library, "", nullptr, nullptr, 0, nullptr, nullptr, 0),
                   "cudaLibraryLoadData can deadlock");
  EXPECT_VIOLATION(cudaLibraryUnload(library), "cudaLibraryUnload can deadlock");
  std::thread([] { ints(1); }).join();  // The late rank's thread may.
  ASSERT_OK(sum(1));
  ASSERT_OK(cudaFreeHost(pinned));
}

}  // namespace
}  // namespace tare::simulator
