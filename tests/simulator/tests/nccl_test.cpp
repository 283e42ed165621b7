// What NCCL computes, and how correct callers see it behave.
#include <set>
#include <utility>

#include "simulator/tests/nccl_fixture.h"

namespace tare::simulator {
namespace {

using Ints = std::vector<int>;

TEST_F(Nccl, AllReduceKnowsEachType) {
  connect(2);
  const auto check = [&]<class T>(ncclDataType_t type, T first, T second, T total, T larger) {
    for (const ncclRedOp_t op : {ncclSum, ncclMax}) {
      put<T>(0, {first, second});
      put<T>(1, {second, first});
      in_group([&](int r) { ncclAllReduce(buffers[r], buffers[r], 2, type, op, comms[r], streams[r]); });
      for (const int r : {0, 1})
        EXPECT_EQ(get<T>(r, 2), std::vector<T>(2, op == ncclSum ? total : larger)) << type;
    }
  };
  using Bits = std::uint16_t;
  check.operator()<std::uint8_t>(ncclUint8, 200, 100, 44, 200);
  check(ncclInt32, -7, 3, -4, 3);
  check(ncclInt64, (1LL << 60) + 1, -2LL, (1LL << 60) - 1, (1LL << 60) + 1);
  check.operator()<Bits>(ncclFloat16, 0x3C00, 0xC200, 0xC000, 0x3C00);  // 1 - 3 = -2
  check.operator()<Bits>(ncclBfloat16, 0x3F80, 0xC040, 0xC000, 0x3F80);
  check(ncclFloat32, 1.5F, -4.F, -2.5F, 1.5F);
  check(ncclFloat64, 1.0, 0x1p-40, 0x1.0000000001p0, 1.0);
}

TEST_F(Nccl, RanksGetTheSameBitsButNotThoseOfRankOrder) {
  connect(3);
  const std::vector<float> given = {1, 0x1p30F, -0x1p30F};  // The 1 survives only if it comes last.
  for (int r = 0; r < 3; ++r) put(r, std::vector<float>(3, given[r]));
  in_group(
      [&](int r) { ncclAllReduce(buffers[r], buffers[r], 3, ncclFloat32, ncclSum, comms[r], streams[r]); });
  for (int r = 0; r < 3; ++r) EXPECT_EQ(get<float>(r, 3), (std::vector<float>{1, 0, 0}));
}

TEST_F(Nccl, BlocksGoWhereTheHeaderSays) {
  connect(2);
  const auto check = [&](const std::function<void(int, int*)>& call, const Ints& first, const Ints& second) {
    put(0, {1, 2, 3, 4});
    put(1, {10, 20, 30, 40});
    in_group([&](int r) { call(r, buffers[r]); });
    EXPECT_EQ(get(0, 4), first);
    EXPECT_EQ(get(1, 4), second);
  };
  check([&](int r, int* at) { ncclAllReduce(at, at + 2, 2, ncclInt32, ncclSum, comms[r], streams[r]); },
        {1, 2, 11, 22}, {10, 20, 11, 22});
  check([&](int r,
            int* at) { ncclBroadcast(r == 1 ? at : nullptr, at, 3, ncclInt32, 1, comms[r], streams[r]); },
        {10, 20, 30, 4}, {10, 20, 30, 40});
  check([&](int r, int* at) { ncclAllGather(at + 2 * r, at, 2, ncclInt32, comms[r], streams[r]); },
        {1, 2, 30, 40}, {1, 2, 30, 40});
  check(
      [&](int r, int* at) { ncclReduceScatter(at, at + 2 * r, 2, ncclInt32, ncclSum, comms[r], streams[r]); },
      {11, 22, 3, 4}, {10, 20, 33, 44});
  check(
      [&](int r, int* at) {
        ncclSend(at, 2, ncclInt32, 1 - r, comms[r], streams[r]);
        ncclRecv(at + 2, 2, ncclInt32, 1 - r, comms[r], streams[r]);
      },
      {1, 2, 10, 20}, {10, 20, 1, 2});
}

TEST_F(Nccl, EightThreadsGoFromCreationToDestruction) {
  prepare(8);
  for (const bool blocking : {true, false}) {
    const ncclUniqueId id = new_id();
    on_threads([&](int r) {
      const ncclResult_t joined = join(comms[r], 8, id, r, blocking);
      ASSERT_OK(settle(comms[r], joined));
      for (int step = 0; step < 10; ++step) {
        put(r, {r, step});
        ASSERT_OK(settle(comms[r], sum(r, 2)));
        EXPECT_EQ(get(r, 2), (Ints{28, 8 * step}));
      }
      ASSERT_OK(settle(comms[r], ncclCommFinalize(comms[r])));
      ASSERT_OK(ncclCommDestroy(std::exchange(comms[r], nullptr)));
    });
  }
}

TEST_F(Nccl, AFullQueueWaitsForALateRank) {
  connect(2);
  put(0, {1, 1});
  put(1, {2, 2});
  on_threads([&](int r) {
    if (r == 1) pause();
    ASSERT_OK(sum(r));
    for (int i = 0; i < 1100; ++i) ASSERT_OK(cudaMemsetAsync(buffers[r] + 1, 0, 4, streams[r]));
    EXPECT_EQ(get(r, 2), (Ints{3, 0}));
  });
}

TEST_F(Nccl, WorkInProgressIsNotOnTheStream) {
  connect(1, false);
  std::set<ncclResult_t> results;
  for (int i = 0; i < 40; ++i) {
    start_trace();
    const ncclResult_t result = sum(0);
    results.insert(result);
    EXPECT_EQ(stop_trace().size(), result == ncclSuccess ? 1U : 0U);
    start_trace();
    ASSERT_OK(settle(comms[0]));
    EXPECT_EQ(stop_trace().size(), result == ncclSuccess ? 0U : 1U);
  }
  EXPECT_EQ(results, (std::set{ncclSuccess, ncclInProgress}));
  while (sum(0) == ncclSuccess) continue;
  EXPECT_EQ(sum(0), ncclInvalidArgument);
  EXPECT_EQ(settle(comms[0]), ncclInvalidArgument);
}

TEST_F(Nccl, CreationTheFirstCollectiveAndFinalizingNeedAllRanks) {
  prepare(2);
  const ncclUniqueId id = new_id();
  const std::function<ncclResult_t(int)> calls[] = {[&](int r) { return join(comms[r], 2, id, r, false); },
                                                    [&](int r) { return sum(r); },
                                                    [&](int r) { return ncclCommFinalize(comms[r]); }};
  for (const auto& call : calls) {
    cudaSetDevice(0);
    ncclResult_t state = call(0);
    for (int i = 0; i < 20; ++i) {
      EXPECT_EQ(state, ncclInProgress);
      ASSERT_OK(ncclCommGetAsyncError(comms[0], &state));
    }
    cudaSetDevice(1);
    call(1);
    for (ncclComm_t comm : comms) ASSERT_OK(settle(comm));
  }
  EXPECT_EQ(live_communicators(), 2);
}

TEST_F(Nccl, AnAbortFreesABlockedThreadAndLeavesGarbage) {
  std::set<int> garbage;
  for (int seed = 0; seed < 8; ++seed) {
    connect(2);
    put(0, {5, 5});
    ASSERT_OK(sum(0));
    ASSERT_OK(cudaMemsetAsync(buffers[0] + 1, 1, 4, streams[0]));
    set_seed(seed);
    const std::jthread watchdog([&] {
      pause();
      ASSERT_OK(ncclGroupStart());
      for (ncclComm_t& comm : comms) ASSERT_OK(ncclCommAbort(std::exchange(comm, nullptr)));
      ASSERT_OK(ncclGroupEnd());
    });
    const Ints after = get(0, 2);
    garbage.insert(after[0]);
    EXPECT_EQ(after[1], 0x01010101);
  }
  EXPECT_EQ(garbage, (std::set{0, -1}));
}

TEST_F(Nccl, ABlockingChildOutlivesItsParentAndStartsNoThreads) {
  const std::int64_t before = calls("nccl launch thread");
  connect(3, false);
  on_threads([&](int r) {
    split_off_blocking(r);
    put(r, {r + 1});
    ASSERT_OK(sum(r));
    EXPECT_EQ(get(r, 1), Ints{6});
  });
  EXPECT_EQ(live_communicators(), 3);
  EXPECT_EQ(calls("nccl launch thread"), before + 3);
}

TEST_F(Nccl, AnAbortedSplitLeavesAChildToAbort) {
  connect(2, false);
  ncclComm_t child = comms[1];
  ncclResult_t state = ncclCommSplit(comms[0], 0, 0, &child, nullptr);
  for (int i = 0; i < 20; ++i) ASSERT_OK(ncclCommGetAsyncError(comms[0], &state));
  EXPECT_EQ(state, ncclInProgress);
  EXPECT_EQ(child, nullptr);
  EXPECT_VIOLATION(ncclCommSplit(comms[1], 1, 1, &child, nullptr), "several colours");
  ASSERT_OK(ncclCommAbort(comms[0]));
  ASSERT_NE(comms[0] = child, nullptr);
}

TEST_F(Nccl, RevokingFreesAThreadThatWaitsToConnect) {
  prepare(2);
  const ncclUniqueId id = new_id();
  in_group([&](int r) { join(comms[r], 2, id, r, true); });
  revoke_during(0, 1, [&] { EXPECT_EQ(sum(0), ncclInternalError); });
  EXPECT_EQ(sum(0), ncclInvalidUsage);
  EXPECT_EQ(ncclCommRevoke(comms[0], 0), ncclInvalidArgument);
  EXPECT_EQ(ncclCommFinalize(comms[0]), ncclInvalidArgument);
  EXPECT_EQ(settle(comms[0]), ncclSuccess);
  EXPECT_EQ(live_communicators(), 2);
}

TEST_F(Nccl, RevokingFreesAThreadThatWaitsForRoomAndLeavesGarbage) {
  connect(2);
  put(0, {5});
  for (int i = 0; i < 1024; ++i) ASSERT_OK(sum(0));
  revoke_during(0, 1, [&] { EXPECT_EQ(sum(0), ncclInternalError); });
  EXPECT_LE(get(0, 1)[0], 0);
}

TEST_F(Nccl, RevokingANonBlockingCommunicatorIsPolled) {
  connect(2, false);
  ASSERT_OK(settle(comms[0], sum(0)));
  EXPECT_EQ(ncclCommRevoke(comms[0], 0), ncclInProgress);
  ASSERT_OK(settle(comms[0]));
}

TEST_F(Nccl, AStalledRankHoldsItsPeersWithoutADeadlock) {
  connect(2);
  put(0, {1});
  put(1, {2});
  in_group([&](int r) { sum(r); });
  stall(1);
  settings().patience = 0.001;
  cudaEvent_t done = mark(streams[1]);
  for (int i = 0; i < 50; ++i) EXPECT_EQ(cudaEventQuery(done), cudaErrorNotReady);
  const std::jthread other([] {
    pause();
    resume(1);
  });
  EXPECT_EQ(get(0, 1), Ints{3});
}

TEST_F(Nccl, WithoutKernelsCollectivesStillEnd) {
  settings().compute = false;
  connect(2);
  in_group([&](int r) { sum(r, 8); });
  EXPECT_EQ(get(0, 1), Ints{0});
  EXPECT_EQ(get(1, 1), Ints{0});
}

TEST_F(Nccl, BadArgumentsAreRefused) {
  ncclComm_t comm = nullptr;
  ncclConfig_t zeroed{};
  EXPECT_EQ(ncclCommInitRankConfig(&comm, 1, new_id(), 0, &zeroed), ncclInvalidArgument);
  EXPECT_EQ(join(comm, 2, new_id(), 2, true), ncclInvalidArgument);
  EXPECT_EQ(ncclGroupEnd(), ncclInvalidUsage);
  connect(1);
  EXPECT_EQ(ncclBroadcast(buffers[0], buffers[0], 1, ncclInt32, 1, comms[0], streams[0]),
            ncclInvalidArgument);
  EXPECT_STREQ(ncclGetLastError(nullptr), "ncclBroadcast: invalid root or peer");
  EXPECT_STREQ(ncclGetErrorString(ncclInvalidArgument), "invalid argument");
}

TEST_F(Nccl, TwoRanksCannotShareADevice) {
  comms.resize(2);
  const ncclUniqueId id = new_id();
  for (const int r : {0, 1}) join(comms[r], 2, id, r, false);
  for (ncclComm_t comm : comms) EXPECT_EQ(settle(comm), ncclInvalidUsage);
}

TEST_F(Nccl, InjectedFailuresDropAGroupOrStayOnTheCommunicator) {
  connect(2);
  const std::int64_t before = calls("ncclAllReduce");
  inject("ncclAllReduce", {.code = ncclSystemError, .after = 1});
  start_trace();
  ASSERT_OK(ncclGroupStart());
  EXPECT_EQ(sum(0), ncclSuccess);
  EXPECT_EQ(sum(1), ncclSystemError);
  EXPECT_EQ(ncclGroupEnd(), ncclSystemError);
  EXPECT_TRUE(stop_trace().empty());
  EXPECT_EQ(calls("ncclAllReduce"), before + 2);

  inject("ncclCommGetAsyncError", {.code = ncclRemoteError});
  EXPECT_EQ(settle(comms[0]), ncclRemoteError);
  EXPECT_EQ(settle(comms[0]), ncclRemoteError);
  EXPECT_EQ(ncclCommDestroy(comms[0]), ncclRemoteError);
  EXPECT_EQ(settle(comms[1]), ncclSuccess);
}

TEST_F(Nccl, ATraceGivesTheSendBuffer) {
  connect(2);
  start_trace();
  in_group([&](int r) {
    ncclReduceScatter(buffers[r], buffers[r] + 6, 2, ncclInt32, ncclSum, comms[r], streams[r]);
  });
  const std::vector<Traced> trace = stop_trace();
  ASSERT_EQ(trace.size(), 2U);
  EXPECT_EQ(trace[1].name, "ncclReduceScatter");
  EXPECT_EQ(trace[1].device, 1);
  EXPECT_EQ(trace[1].stream, streams[1]);
  EXPECT_EQ(trace[1].bytes, 16U);
}

}  // namespace
}  // namespace tare::simulator
