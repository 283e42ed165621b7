// NCCL with a process for each rank.
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <set>

#include "simulator/tests/nccl_fixture.h"

namespace tare::simulator {
namespace {

using Ints = std::vector<int>;

class NcclProcesses : public Nccl {
 protected:
  void SetUp() override {
    Nccl::SetUp();
    folder = testing::TempDir() + "tare-nccl-XXXXXX";
    ASSERT_NE(mkdtemp(folder.data()), nullptr);
    settings().nccl_folder = folder;
    settings().patience = 0.001;  // No wait for a process may count.
    ASSERT_OK(pipe(signal_ends.data()));
    id = new_id();
  }

  void TearDown() override {
    for (const int end : signal_ends) close(end);
    std::filesystem::remove_all(folder);
    Nccl::TearDown();
  }

  /// Returns the first exit status that is not 0, on which it ends the other processes, as mpirun does.
  int in_processes(int count, const std::function<void(int)>& body) {
    if (streams.empty()) prepare(count);
    std::fflush(nullptr);
    std::set<pid_t> running;
    for (int rank = 0; rank < count; ++rank) {
      const pid_t child = fork();
      if (child < 0) std::abort();
      running.insert(child);
      if (child != 0) continue;
      alarm(60);
      cudaSetDevice(rank);
      body(rank);
      std::fflush(nullptr);
      std::_Exit(HasFailure() ? 1 : 0);
    }
    int first = 0;
    for (int status = 0; !running.empty();) {
      if (running.erase(wait(&status)) == 0 || first != 0 || status == 0) continue;
      first = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
      for (const pid_t child : running) kill(child, SIGKILL);
    }
    return first;
  }

  void enter(int rank, bool blocking = false) {
    const ncclResult_t result = join(comms[rank], ranks(), id, rank, blocking);
    ASSERT_OK(settle(comms[rank], result));
  }

  /// A wait outside the simulator, as one in MPI is.
  void await_signal() const {
    char byte = 0;
    ASSERT_EQ(::read(signal_ends[0], &byte, 1), 1);
  }
  void give_signal() const { ASSERT_EQ(write(signal_ends[1], "!", 1), 1); }

  std::string folder;
  ncclUniqueId id{};
  std::array<int, 2> signal_ends{};
};

TEST_F(NcclProcesses, CollectivesGiveTheirValuesAndLeaveNoFiles) {
  for (const bool blocking : {true, false}) {
    id = new_id();
    ASSERT_OK(in_processes(3, [&](int r) {
      if (r == 1) pause();
      enter(r, blocking);
      int* at = buffers[r];
      const auto check = [&](const std::function<ncclResult_t()>& call, const Ints& expected) {
        const int unit = Ints{1, 10, 100}[r];
        put(r, {unit, 2 * unit, 3 * unit});
        ASSERT_OK(settle(comms[r], call()));
        EXPECT_EQ(get(r, 3), expected);
      };
      check([&] { return sum(r, 3); }, {111, 222, 333});
      check([&] { return ncclBroadcast(at, at, 3, ncclInt32, 1, comms[r], streams[r]); }, {10, 20, 30});
      check([&] { return ncclAllGather(at + r, at, 1, ncclInt32, comms[r], streams[r]); }, {1, 20, 300});
      check([&] { return ncclReduceScatter(at, at + r, 1, ncclInt32, ncclSum, comms[r], streams[r]); },
            std::vector<Ints>{{111, 2, 3}, {10, 222, 30}, {100, 200, 333}}[r]);
      ASSERT_OK(settle(comms[r], ncclCommFinalize(comms[r])));
      ASSERT_OK(ncclCommDestroy(comms[r]));
    }));
    EXPECT_TRUE(std::filesystem::is_empty(folder));
  }
}

TEST_F(NcclProcesses, PairsSendDifferentCountsOrNothing) {
  const int counts[3][3] = {{1, 2, 0}, {1, 0, 0}, {0, 0, 0}};  // From, to.
  const std::vector<Ints> expected = {{1, 2, 3, 1, 11, 0}, {11, 12, 13, 2, 3, 0}, {21, 22, 23, 0, 0, 0}};
  ASSERT_OK(in_processes(3, [&](int r) {
    enter(r);
    put(r, {10 * r + 1, 10 * r + 2, 10 * r + 3, 0, 0, 0});
    int *from = buffers[r], *to = from + 3;
    ASSERT_OK(ncclGroupStart());
    for (int peer = 0; peer < 3; from += counts[r][peer], to += counts[peer][r], ++peer) {
      if (counts[r][peer] > 0) ncclSend(from, counts[r][peer], ncclInt32, peer, comms[r], streams[r]);
      if (counts[peer][r] > 0) ncclRecv(to, counts[peer][r], ncclInt32, peer, comms[r], streams[r]);
    }
    ASSERT_OK(settle(comms[r], ncclGroupEnd()));
    EXPECT_EQ(get(r, 6), expected[r]);
    ASSERT_OK(settle(comms[r], sum(r)));
    EXPECT_EQ(get(r, 1), Ints{33});
  }));
}

TEST_F(NcclProcesses, DeliveryIsLazyAndNeedsNoOtherHost) {
  ASSERT_OK(in_processes(2, [&](int r) {
    enter(r);
    ASSERT_OK(cudaMemsetAsync(buffers[r], r + 1, 4, streams[r]));
    ASSERT_OK(settle(comms[r], sum(r)));
    if (r == 0) await_signal();
    stall(r);
    stream = new_stream();
    EXPECT_EQ(read(buffers[r], 1), Ints{r == 0 ? 0x01010101 : 0x02020202});
    resume(r);
    EXPECT_EQ(get(r, 1), Ints{0x03030303});
    if (r == 1) give_signal();
  }));
}

TEST_F(NcclProcesses, CommunicatorsOfDifferentIdsStayApart) {
  const std::array ids{id, new_id()};
  ASSERT_OK(in_processes(2, [&](int r) {
    std::array<ncclComm_t, 2> both{};
    put(r, {r + 1, 10 * (r + 1)});
    ASSERT_OK(ncclGroupStart());
    for (const int i : {r, 1 - r}) ASSERT_OK(join(both[i], 2, ids[i], r, true));
    ASSERT_OK(ncclGroupEnd());
    ASSERT_OK(ncclGroupStart());
    for (const int i : {r, 1 - r}) {
      ASSERT_OK(ncclAllReduce(buffers[r] + i, buffers[r] + i, 1, ncclInt32, ncclSum, both[i], streams[r]));
    }
    ASSERT_OK(ncclGroupEnd());
    EXPECT_EQ(get(r, 2), (Ints{3, 30}));
  }));
}

TEST_F(NcclProcesses, AWaitForAnAbsentRankCanBeAborted) {
  ASSERT_OK(in_processes(2, [&](int r) {
    enter(r);
    if (r == 1) await_signal();
    if (r == 0) {
      ncclResult_t state = sum(0);
      for (int i = 0; i < 100; ++i) ASSERT_OK(ncclCommGetAsyncError(comms[0], &state));
      EXPECT_EQ(state, ncclInProgress);
    }
    std::thread([&] { ASSERT_OK(ncclCommAbort(comms[r])); }).join();
    ASSERT_OK(cudaStreamSynchronize(streams[r]));
    if (r == 0) give_signal();
  }));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(NcclProcesses, ABlockingChildWorksUntilItIsRevoked) {
  ASSERT_OK(in_processes(3, [&](int r) {
    enter(r);
    split_off_blocking(r);
    put(r, {r + 1});
    ASSERT_OK(sum(r));
    EXPECT_EQ(get(r, 1), Ints{6});
    if (r == 0) revoke_during(0, 1, [&] { EXPECT_EQ(sum(0), ncclInternalError); });
    ASSERT_OK(ncclCommAbort(comms[r]));
    ASSERT_OK(cudaStreamSynchronize(streams[r]));
  }));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(NcclProcesses, AllRanksLearnThatTwoShareADevice) {
  ASSERT_OK(in_processes(3, [&](int r) {
    cudaSetDevice(r / 2);
    join(comms[r], 3, id, r, false);
    if (r == 1) await_signal();
    EXPECT_EQ(settle(comms[r]), ncclInvalidUsage);
    ASSERT_OK(ncclCommAbort(comms[r]));
    if (r == 0) give_signal();
  }));
}

TEST_F(NcclProcesses, WithoutKernelsCollectivesStillEnd) {
  settings().compute = false;
  ASSERT_OK(in_processes(2, [&](int r) {
    enter(r);
    ASSERT_OK(settle(comms[r], sum(r, 8)));
    EXPECT_EQ(get(r, 1), Ints{0});
  }));
}

TEST_F(NcclProcesses, MistakesAreStillViolations) {
  const auto run = [&](const std::function<ncclResult_t(int)>& call) {
    id = new_id();
    std::_Exit(in_processes(2, [&](int r) { enter(r, true), call(r); }));
  };
  EXPECT_VIOLATION(run([&](int r) { return sum(r, r + 1); }), "ranks disagree");
  EXPECT_VIOLATION(run([&](int r) { return sum(r, 9); }), "outside any allocation");
  EXPECT_VIOLATION(run([&](int r) { return r == 0 ? sum(0) : ncclCommDestroy(comms[1]); }), "unmatched work");
  EXPECT_VIOLATION(run([&](int r) { return ncclSend(buffers[r], 1, ncclInt32, r, comms[r], streams[r]); }),
                   "lacks its other half");
  settings().nccl_folder += "/missing";
  EXPECT_VIOLATION(run([&](int r) { return sum(r); }), "cannot create");
}

}  // namespace
}  // namespace tare::simulator
