#include "device/gpu.h"

#include "device/driver.h"
#include "device/graph.h"
#include "device/heaps.h"
#include "runtime/environment.h"

namespace tare::cuda {
namespace {

/// An allowance for the context, library handles and code, which loads lazily and so cannot be measured up
/// front.
constexpr Bytes overhead = 1_GiB;

cudaDeviceProp usable_properties(int index) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "cudaGetDeviceProperties");
  if (properties.major * 10 + properties.minor < 75) {
    fail<DeviceError>("cuda:{} is a {} of compute capability {}.{}, and Tare needs 7.5; set TARE_DEVICE=cpu",
                      index, properties.name, properties.major, properties.minor);
  }
  return properties;
}

std::unique_ptr<Heap> make_heap(CudaStream& main, Bytes total) {
  if (!environment_switch("TARE_CUDA_VMM", true) || !has_virtual_memory(main.device()))
    return malloc_heap(main);
  return std::make_unique<PagedHeap>(device_pages(main, total));
}

}  // namespace

Gpu::Gpu(int index)
    : properties_(usable_properties(index)),
      stream_(index),
      status_(stream_),
      staging_(stream_),
      allocator_({Device::cuda(index), Bytes(properties_.totalGlobalMem), overhead},
                 make_heap(stream_, Bytes(properties_.totalGlobalMem)), stream_) {}

DeviceInfo Gpu::info() {
  const OnDevice current(index());
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return {properties_.name, Bytes(total), Bytes(free)};
}

void Gpu::run(const Kernel& kernel, Launch launch) {
  const OnDevice current(index());
  launch.stream = stream_.get();
  launch.status.word = status_.own();
  kernel.run(launch);
}

std::unique_ptr<Graph> Gpu::capture(const std::function<void(void*, Status*)>& queue) {
  const OnDevice current(index());
  return std::make_unique<CudaGraph>(stream_, status_, queue);
}

void Gpu::synchronize() {
  const OnDevice current(index());
  if (const Status status = status_.collect(); status.site != 0) throw_status(status);
}

}  // namespace tare::cuda
