// When one of NVIDIA's calls fails, the error must name the call, nothing may leak, and the device must keep
// working.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include "simulator/control.h"
#include "support/environment.h"
#include "support/expect.h"
#include "support/log.h"

namespace tare::test {
namespace {

using simulator::inject;

/// Uses new shapes on every call, so that no prepared kernel is reused.
double convolve_and_multiply() {
  static std::int64_t width = 2;
  ++width;
  const Tensor images = ones({1, 1, width, 1}, {.device = Device::cpu()}).to(default_device());
  const Tensor row = reshape(conv2d(images, full({1, 1, 1, 1}, 3)), {1, width});
  return matmul(row, ones({width, 1})).item<double>() / static_cast<double>(width);
}

TEST(Failures, EachCallIsChecked) {
  ASSERT_EQ(convolve_and_multiply(), 3);
  for (const char* call :
       {"cudaGetDevice", "cudaSetDevice", "cudaLaunchKernelEx", "cudaMemcpyAsync", "cudaStreamSynchronize",
        "cudaEventQuery", "cudaEventRecord", "cuMemCreate", "cuMemMap", "cuMemSetAccess",
        "cublasGemmStridedBatchedEx", "cudnnBackendCreateDescriptor", "cudnnBackendSetAttribute",
        "cudnnBackendFinalize", "cudnnBackendGetAttribute", "cudnnBackendExecute"}) {
    SCOPED_TRACE(call);
    memory::release_cache();
    const Bytes free = device_info(default_device()).free_memory;
    inject(call);
    EXPECT_ERROR(convolve_and_multiply(), DeviceError, call);
    EXPECT_EQ(convolve_and_multiply(), 3);
    memory::release_cache();
    EXPECT_EQ(device_info(default_device()).free_memory, free);
  }
}

TEST(Failures, NoDownloadIsLeftToWriteToFreedMemory) {
  const Tensor x = full({4}, 7);
  inject("cudaMemcpyAsync", {.after = 1});  // The second copy reads the status word.
  EXPECT_THROW(x.to(Device::cpu()), DeviceError);
  const Tensor next = zeros({4}, {.device = Device::cpu()});
  synchronize();
  EXPECT_EQ(values(next), Values(4, 0));
}

TEST(Failures, TheDriverRunningOutHalfwayIsOutOfMemoryAndLeaksNothing) {
  for (const char* call : {"cuMemCreate", "cuMemMap", "cuMemSetAccess"}) {
    SCOPED_TRACE(call);
    memory::release_cache();
    const Bytes free = device_info(default_device()).free_memory;
    inject(call, {.code = CUDA_ERROR_OUT_OF_MEMORY,
                  .after = call == std::string("cuMemSetAccess") ? 0 : 2,
                  .times = 100});
    EXPECT_ERROR(empty({4 << 20}), OutOfMemory, "16.0 MiB");
    inject(call, {.times = 0});
    EXPECT_EQ(device_info(default_device()).free_memory, free);
  }
}

TEST(Failures, MessagesSayWhatToDo) {
  const std::pair<cudaError_t, const char*> advice[] = {
      {cudaErrorInsufficientDriver, "install an NVIDIA driver"},
      {cudaErrorNoKernelImageForDevice, "CMAKE_CUDA_ARCHITECTURES"},
      {cudaErrorMemoryAllocation, "nvidia-smi"},
      {cudaErrorIllegalAddress, "can no longer use the GPU"}};
  for (const auto& [code, words] : advice) {
    inject("cudaLaunchKernelEx", {.code = code});
    EXPECT_ERROR(ones({2}), DeviceError, words);
  }
}

TEST(Failures, ALibraryThatCannotStartGetsOurCacheAndASecondTry) {
  const Tensor x = ones({2, 2}, {.device = Device::cuda(1)});
  empty({4 << 20}, like(x));
  ASSERT_GE(memory::stats(x.device()).cached, 16_MiB);
  inject("cublasCreate");
  EXPECT_EQ(values(matmul(x, x)), Values(4, 2));
  EXPECT_LT(memory::stats(x.device()).cached, 16_MiB);
}

TEST(Failures, AConvolutionWithoutAnEngineIsDescribed) {
  inject("cudnnBackendFinalize",
         {.after = 6, .times = 1000});  // Three tensors, a window, an operation, a graph.
  EXPECT_ERROR(conv2d(ones({1, 5, 4, 3}), ones({2, 1, 1, 3})), DeviceError, "no deterministic engine",
               "[1, 5, 4, 3]");
  inject("cudnnBackendFinalize", {.times = 0});
}

TEST(Failures, ASwitchAvoidsEnginesThatCudnnMustCompile) {
  const Log log;
  set_verbosity(LogLevel::debug);
  EXPECT_EQ(convolve_and_multiply(), 3);
  EXPECT_TRUE(contains(log.lines.back(), {"engine 6 needs"}));
  const Variable off("TARE_CUDNN_JIT", "0");
  EXPECT_EQ(convolve_and_multiply(), 3);
  EXPECT_TRUE(contains(log.lines.back(), {"engine 7 needs 0 B"}));
}

TEST(Failures, TheHostProgramKeepsItsCurrentDevice) {
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  EXPECT_EQ(convolve_and_multiply(), 3);
  int current = -1;
  ASSERT_EQ(cudaGetDevice(&current), cudaSuccess);
  EXPECT_EQ(current, 1);
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
}

}  // namespace
}  // namespace tare::test
