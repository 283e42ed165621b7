// The simulator's own tests: it must catch each fault that it claims to, and let correct code through.
#pragma once

#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <vector>

#include "simulator/control.h"

#define ASSERT_OK(call) ASSERT_EQ(static_cast<int>(call), 0)
#define EXPECT_VIOLATION(statement, words) \
  EXPECT_EXIT(statement, testing::ExitedWithCode(tare::simulator::violation_status), words)

namespace tare::simulator {

class Simulator : public testing::Test {
 protected:
  void SetUp() override {
    settings() = {};
    cudaSetDevice(0);
    stream = new_stream();
  }

  static cudaStream_t new_stream() {
    cudaStream_t made = nullptr;
    EXPECT_EQ(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), cudaSuccess);
    return made;
  }

  static cudaEvent_t mark(cudaStream_t on) {
    cudaEvent_t event = nullptr;
    EXPECT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
    EXPECT_EQ(cudaEventRecord(event, on), cudaSuccess);
    return event;
  }

  static void* bytes(std::size_t count) {
    void* memory = nullptr;
    EXPECT_EQ(cudaMalloc(&memory, count), cudaSuccess);
    return memory;
  }

  static int* ints(std::size_t count) { return static_cast<int*>(bytes(count * sizeof(int))); }

  std::vector<int> read(const int* from, std::size_t count) const {
    std::vector<int> values(count);
    EXPECT_EQ(cudaMemcpyAsync(values.data(), from, count * sizeof(int), cudaMemcpyDeviceToHost, stream),
              cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    return values;
  }

  template <class Kernel, class... Arguments>
  static cudaError_t launch(cudaStream_t on, dim3 blocks, dim3 threads, Kernel kernel,
                            Arguments... arguments) {
    cudaLaunchConfig_t configuration{};
    configuration.gridDim = blocks;
    configuration.blockDim = threads;
    configuration.stream = on;
    return cudaLaunchKernelEx(&configuration, kernel, arguments...);
  }

  cudaStream_t stream = nullptr;
};

inline void store(int* at, int value) { at[threadIdx.x] = value; }

}  // namespace tare::simulator
