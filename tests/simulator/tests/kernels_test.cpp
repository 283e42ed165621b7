#include <algorithm>
#include <numeric>

#include "simulator/tests/fixture.h"

namespace tare::simulator {
namespace {

void reverse_block(int* out, int first, bool with_barrier) {
  __shared__ int values[128];
  values[threadIdx.x] = first + static_cast<int>(threadIdx.x);
  if (with_barrier) __syncthreads();
  out[threadIdx.x] = values[blockDim.x - 1 - threadIdx.x];
}

TEST_F(Simulator, AMissingBarrierChangesTheResultInEveryOrder) {
  int* out = ints(128);
  int first = 0;
  for (const Order order : {Order::forward, Order::reverse, Order::random}) {
    settings().order = order;
    for (const bool with_barrier : {true, false}) {
      std::vector<int> expected(128);
      std::iota(expected.rbegin(), expected.rend(), first += 1000);
      ASSERT_OK(launch(stream, 1, 128, reverse_block, out, first, with_barrier));
      EXPECT_EQ(read(out, 128) == expected, with_barrier);
    }
  }
}

void sum_lanes(int* out, unsigned lanes) {
  if (threadIdx.x >= lanes) return;
  int total = static_cast<int>(threadIdx.x);
  for (int gap = 16; gap > 0; gap /= 2) total += __shfl_xor_sync(0xFFFFFFFFU, total, gap);
  out[threadIdx.x] = total;
}

TEST_F(Simulator, AShuffleNeedsEveryLaneOfItsMask) {
  int* out = ints(32);
  ASSERT_OK(launch(stream, 1, 32, sum_lanes, out, 32U));
  EXPECT_EQ(read(out, 32), std::vector(32, 31 * 32 / 2));
  EXPECT_VIOLATION((launch(stream, 1, 32, sum_lanes, out, 31U), read(out, 1)), "mask");
}

void half_wait() {
  if (threadIdx.x < 32) __syncthreads();
}

TEST_F(Simulator, ABarrierNeedsEveryThread) {
  EXPECT_VIOLATION((launch(stream, 1, 64, half_wait), cudaStreamSynchronize(stream)), "__syncthreads");
}

TEST_F(Simulator, RefusesLaunchesBeyondTheLimits) {
  for (const auto& [blocks, threads] :
       {std::pair<dim3, dim3>{0, 1}, {1, 1025}, {dim3(1, 65536), 1}, {1, dim3(32, 32, 2)}}) {
    EXPECT_EQ(launch(stream, blocks, threads, half_wait), cudaErrorInvalidConfiguration);
  }
}

}  // namespace
}  // namespace tare::simulator
