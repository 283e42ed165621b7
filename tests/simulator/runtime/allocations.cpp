// cudaMalloc and pinned memory.
#include <cstdlib>
#include <cstring>

#include "simulator/runtime/call.h"
#include "simulator/runtime/capture.h"
#include "simulator/runtime/joint.h"
#include "simulator/runtime/memory.h"
#include "simulator/runtime/streams.h"

namespace tare::simulator {
namespace {

std::map<const std::byte*, std::size_t>& pinned() {
  static auto* all = new std::map<const std::byte*, std::size_t>;
  return *all;
}

}  // namespace

bool is_pinned(const void* start, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(start);
  const auto after = pinned().upper_bound(first);
  return after != pinned().begin() && first + bytes <= std::prev(after)->first + std::prev(after)->second;
}

}  // namespace tare::simulator

using namespace tare::simulator;

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  return runtime_call(__func__, [&] {
    if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
    require_whole_launches("cudaMalloc");
    const int device = use_current_device();
    if (!take_bytes(device, size)) return cudaErrorMemoryAllocation;
    // As near to the guard page as the promised alignment allows.
    std::byte* start = reserve_addresses(size, host_page) + round_up(size, host_page) - round_up(size, 256);
    if (size > 0) add_region(start, {.bytes = size, .device = device, .accessible = true});
    *devPtr = size > 0 ? start : nullptr;
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* devPtr) {
  return runtime_call(__func__, [&] {
    if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
    use_current_device();
    if (devPtr == nullptr) return cudaSuccess;
    require_whole_launches("cudaFree");
    const auto region = regions().find(static_cast<std::byte*>(devPtr));
    if (region == regions().end() || region->second.handle != 0) return cudaErrorInvalidValue;
    finish_device(region->second.device);
    used_bytes(region->second.device) -= region->second.bytes;
    remove_region(region);
    return cudaSuccess;
  });
}

cudaError_t cudaHostAlloc(void** pHost, size_t size, unsigned flags) {
  return runtime_call(__func__, [&] {
    if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
    if ((flags != cudaHostAllocDefault && flags != cudaHostAllocPortable) || size == 0)
      return cudaErrorInvalidValue;
    require_whole_launches("cudaHostAlloc");
    use_current_device();
    *pHost = std::memset(std::aligned_alloc(256, round_up(size, 256)), 0xFF, size);
    pinned()[static_cast<std::byte*>(*pHost)] = size;
    return cudaSuccess;
  });
}

cudaError_t cudaFreeHost(void* ptr) {
  return runtime_call(__func__, [&] {
    if (spoils_a_capture()) return cudaErrorStreamCaptureUnsupported;
    if (!pinned().contains(static_cast<std::byte*>(ptr))) return cudaErrorInvalidValue;
    require_whole_launches("cudaFreeHost");
    finish_device(use_current_device());
    pinned().erase(static_cast<std::byte*>(ptr));
    std::free(ptr);
    return cudaSuccess;
  });
}
