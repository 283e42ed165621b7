// Ranks for the tests of NCCL. Rank r is on device r.
#pragma once

#include <nccl.h>

#include <functional>
#include <thread>

#include "simulator/tests/fixture.h"

#ifndef NCCL_REVOKE_DEFAULT
extern "C" ncclResult_t ncclCommRevoke(ncclComm_t comm, int revokeFlags);
#endif

namespace tare::simulator {

class Nccl : public Simulator {
 protected:
  void SetUp() override {
    Simulator::SetUp();
    settings().devices = 8;
  }

  void TearDown() override {
    for (ncclComm_t comm : comms) ncclCommAbort(comm);
    for (int* buffer : buffers) EXPECT_EQ(cudaFree(buffer), cudaSuccess);
    EXPECT_EQ(live_communicators(), 0);
  }

  /// Polls past ncclInProgress.
  static ncclResult_t settle(ncclComm_t comm, ncclResult_t result = ncclInProgress) {
    while (result == ncclInProgress) {
      EXPECT_EQ(ncclCommGetAsyncError(comm, &result), ncclSuccess);
      std::this_thread::yield();
    }
    return result;
  }

  static ncclResult_t join(ncclComm_t& comm, int count, const ncclUniqueId& id, int rank, bool blocking) {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = blocking ? 1 : 0;
    return ncclCommInitRankConfig(&comm, count, id, rank, &config);
  }

  static ncclUniqueId new_id() {
    ncclUniqueId id{};
    EXPECT_EQ(ncclGetUniqueId(&id), ncclSuccess);
    return id;
  }

  /// From this thread, in one group.
  void in_group(const std::function<void(int)>& body) {
    ASSERT_OK(ncclGroupStart());
    for (int rank = 0; rank < ranks(); ++rank) {
      cudaSetDevice(rank);
      body(rank);
    }
    const ncclResult_t result = ncclGroupEnd();
    for (ncclComm_t comm : comms) ASSERT_OK(settle(comm, result));
  }

  void on_threads(const std::function<void(int)>& body) const {
    std::vector<std::jthread> threads;
    for (int rank = 0; rank < ranks(); ++rank) {
      threads.emplace_back([&body, rank] {
        cudaSetDevice(rank);
        body(rank);
      });
    }
  }

  /// Gives each rank a stream and a buffer of eight ints, but no communicator.
  void prepare(int count) {
    comms.resize(count);
    for (int rank = 0; rank < count; ++rank) {
      cudaSetDevice(rank);
      streams.push_back(new_stream());
      buffers.push_back(ints(8));
    }
  }

  /// With a first collective, so that later ones are launched without waiting for other ranks.
  void connect(int count, bool blocking = true) {
    if (streams.empty()) prepare(count);
    const ncclUniqueId id = new_id();
    in_group([&](int rank) { ASSERT_OK(join(comms[rank], count, id, rank, blocking)); });
    in_group([&](int rank) { ASSERT_OK(sum(rank)); });
    for (cudaStream_t own : streams) ASSERT_OK(cudaStreamSynchronize(own));
  }

  /// Replaces a rank's non-blocking communicator with a blocking child, and ends the parent.
  void split_off_blocking(int rank) {
    ncclComm_t parent = comms[rank];
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 1;
    ASSERT_OK(settle(parent, ncclCommSplit(parent, 0, rank, &comms[rank], &config)));
    ASSERT_OK(settle(parent, ncclCommFinalize(parent)));
    ASSERT_OK(ncclCommDestroy(parent));
  }

  /// Revokes a rank's communicator once the thread that runs `blocked` has made that many sums.
  void revoke_during(int rank, int sums, const std::function<void()>& blocked) {
    const std::int64_t awaited = calls("ncclAllReduce") + sums;
    const std::jthread watchdog([&] {
      while (calls("ncclAllReduce") < awaited) pause();
      ASSERT_OK(ncclCommRevoke(comms[rank], 0));
    });
    blocked();
  }

  ncclResult_t sum(int rank, std::size_t count = 1) {
    return ncclAllReduce(buffers[rank], buffers[rank], count, ncclInt32, ncclSum, comms[rank], streams[rank]);
  }

  template <class T = int>
  void put(int rank, const std::vector<T>& values) {
    cudaSetDevice(rank);
    ASSERT_OK(cudaMemcpyAsync(buffers[rank], values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice,
                              streams[rank]));
    ASSERT_OK(cudaStreamSynchronize(streams[rank]));
  }

  template <class T = int>
  std::vector<T> get(int rank, std::size_t count) {
    std::vector<T> values(count);
    cudaSetDevice(rank);
    EXPECT_EQ(cudaMemcpyAsync(values.data(), buffers[rank], count * sizeof(T), cudaMemcpyDeviceToHost,
                              streams[rank]),
              cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(streams[rank]), cudaSuccess);
    return values;
  }

  /// Long enough for another thread to reach its wait. The tests hold whether or not it has.
  static void pause() { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }

  int ranks() const { return static_cast<int>(comms.size()); }

  std::vector<ncclComm_t> comms;
  std::vector<cudaStream_t> streams;
  std::vector<int*> buffers;
};

}  // namespace tare::simulator
