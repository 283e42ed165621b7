#include "probes/probe.h"

#include <stdexcept>

namespace tare::probe {

void require(int status, const char* call) {
  if (status != 0) throw std::runtime_error(std::string(call) + " gave " + std::to_string(status));
}

cudaStream_t stream() {
  static cudaStream_t one = nullptr;
  if (one == nullptr) OK(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking));
  return one;
}

void* zeroed(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes == 0) return memory;
  OK(cudaMalloc(&memory, bytes));
  OK(cudaMemsetAsync(memory, 0, bytes, stream()));
  return memory;
}

void write(void* to, const void* from, std::size_t bytes) {
  OK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream()));
  OK(cudaStreamSynchronize(stream()));
}

Floats download(const void* from, std::size_t count) {
  Floats values(count);
  OK(cudaMemcpyAsync(values.data(), from, count * sizeof(float), cudaMemcpyDeviceToHost, stream()));
  OK(cudaStreamSynchronize(stream()));
  return values;
}

cudaGraphExec_t capture(const std::function<void()>& work) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  OK(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal));
  try {
    work();
  } catch (...) {
    (void)cudaStreamEndCapture(stream(), &graph);
    throw;
  }
  OK(cudaStreamEndCapture(stream(), &graph));
  OK(cudaGraphInstantiate(&replay, graph, 0));
  return replay;
}

}  // namespace tare::probe

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  testing::InitGoogleTest(&argc, argv);
  int gpus = 0;
  if (!GTEST_FLAG_GET(list_tests) && (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0)) {
    std::cout << "No GPU\n";
    return skipped;
  }
  const int status = RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  if (tests.skipped_test_count() == 0 || tests.skipped_test_count() < tests.test_to_run_count())
    return status;
  std::cout << "Too few GPUs\n";
  return skipped;
}
