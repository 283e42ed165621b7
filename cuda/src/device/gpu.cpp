#include "device/gpu.h"

#include "base/environment.h"
#include "device/driver.h"
#include "device/graph.h"
#include "device/headroom.h"
#include "device/health.h"
#include "device/heaps.h"

namespace tare::cuda {
namespace {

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
      allocator_({Device::cuda(index), Bytes(properties_.totalGlobalMem), gpu_overhead},
                 make_heap(stream_, Bytes(properties_.totalGlobalMem)), stream_) {}

DeviceInfo Gpu::info() {
  const OnDevice current(index());
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return {properties_.name, Bytes(total), Bytes(free)};
}

std::optional<DeviceHealth> Gpu::health() { return health_of(index()); }

void Gpu::run(const Kernel& kernel, Launch launch) {
  const OnDevice current(index());
  launch.stream = stream_.get();
  launch.status.word = status_.own();
  kernel.run(launch);
}

std::unique_ptr<Graph> Gpu::capture(const std::function<void(void*, StatusWord*)>& queue) {
  const OnDevice current(index());
  const std::shared_lock lock(capturing_);
  return std::make_unique<CudaGraph>(stream_, status_, queue);
}

void Gpu::synchronize() {
  const OnDevice current(index());
  if (const StatusWord status = status_.collect(); status.site != 0) throw_status(status);
}

void Gpu::wait_for_all_streams() {
  const OnDevice current(index());
  const std::lock_guard lock(capturing_);
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

std::shared_ptr<std::byte> Gpu::pinned_memory(std::size_t bytes) {
  const OnDevice current(index());
  void* memory = nullptr;
  const cudaError_t result = cudaHostAlloc(&memory, bytes, cudaHostAllocPortable);
  if (result == cudaErrorMemoryAllocation) {
    (void)cudaGetLastError();  // Clears the error.
    return nullptr;
  }
  check(result, "cudaHostAlloc");
  return {static_cast<std::byte*>(memory), [this](std::byte* start) {
            stream_.destroy_when_idle([&] { check(cudaFreeHost(start), "cudaFreeHost"); });
          }};
}

}  // namespace tare::cuda
