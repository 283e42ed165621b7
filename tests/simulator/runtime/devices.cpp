// Devices, contexts, versions and error codes.
#include <algorithm>
#include <bitset>
#include <cstring>
#include <map>
#include <utility>

#include "simulator/runtime/call.h"
#include "simulator/runtime/memory.h"
#include "simulator/runtime/streams.h"

namespace tare::simulator {
namespace {

thread_local int current = 0;
std::bitset<64> has_context;

const char* name_of(int code) {
#define TARE_NAME(error) \
  case error: return #error;
  switch (code) {
    TARE_NAME(cudaSuccess)
    TARE_NAME(cudaErrorInvalidValue)
    TARE_NAME(cudaErrorMemoryAllocation)
    TARE_NAME(cudaErrorInvalidConfiguration)
    TARE_NAME(cudaErrorInsufficientDriver)
    TARE_NAME(cudaErrorInvalidDevice)
    TARE_NAME(cudaErrorNoKernelImageForDevice)
    TARE_NAME(cudaErrorInvalidResourceHandle)
    TARE_NAME(cudaErrorIllegalAddress)
    TARE_NAME(cudaErrorStreamCaptureUnsupported)
    TARE_NAME(cudaErrorStreamCaptureInvalidated)
    default: return "cudaErrorUnknown";
  }
#undef TARE_NAME
}

}  // namespace

int current_device() { return current; }
int compute_capability(int /*device*/) { return settings().capability; }

bool holds_context(int device) {
  const std::lock_guard lock(mutex());
  return has_context[device];
}

void set_foreign_bytes(int device, std::size_t bytes) {
  static std::map<int, std::size_t> taken;
  const std::lock_guard lock(mutex());
  used_bytes(device) += bytes - std::exchange(taken[device], bytes);
}

int use_current_device() {
  has_context.set(current);
  return current;
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

}  // namespace tare::simulator

using namespace tare::simulator;

cudaError_t cudaGetLastError() { return std::exchange(last_error(), cudaSuccess); }
const char* cudaGetErrorName(cudaError_t error) { return name_of(error); }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "simulated"; }

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  return runtime_call(__func__, [&] {
    *driverVersion = CUDA_VERSION;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return runtime_call(__func__, [&] {
    if (settings().devices == 0) return cudaErrorNoDevice;
    *count = settings().devices;
    return cudaSuccess;
  });
}

cudaError_t cudaGetDevice(int* device) {
  return runtime_call(__func__, [&] {
    *device = current;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return runtime_call(__func__, [&] {
    if (!exists(device)) return cudaErrorInvalidDevice;
    current = device;
    use_current_device();
    return cudaSuccess;
  });
}

// CUDA would destroy these itself, but whoever still holds one would use it or destroy it later.
cudaError_t cudaDeviceReset() {
  return runtime_call(__func__, [&] {
    const auto is_in_use = [](const auto& stream) { return stream->device == current && !stream->destroyed; };
    if (std::ranges::any_of(streams(), is_in_use) || has_events(current))
      violation("cudaDeviceReset: the device still has a stream or an event");
    if (used_bytes(current) > 0) violation("cudaDeviceReset: the device still has memory");
    finish_device(current);
    has_context.reset(current);
    return cudaSuccess;
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  return runtime_call(__func__, [&] {
    if (!exists(device)) return cudaErrorInvalidDevice;
    constexpr std::string_view name = "Simulated GPU";
    *prop = {};
    name.copy(prop->name, name.size());
    prop->major = settings().capability / 10;
    prop->minor = settings().capability % 10;
    prop->totalGlobalMem = settings().memory;
    prop->multiProcessorCount = 4;
    return cudaSuccess;
  });
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  return runtime_call(__func__, [&] {
    *total = settings().memory;
    *free = *total - used_bytes(use_current_device());
    return cudaSuccess;
  });
}

CUresult cuGetErrorName(CUresult error, const char** pStr) {
  if (error != CUDA_ERROR_INVALID_VALUE && error != CUDA_ERROR_OUT_OF_MEMORY) return CUDA_ERROR_INVALID_VALUE;
  *pStr = error == CUDA_ERROR_INVALID_VALUE ? "CUDA_ERROR_INVALID_VALUE" : "CUDA_ERROR_OUT_OF_MEMORY";
  return CUDA_SUCCESS;
}

// A handle differs from its ordinal, so that taking one for the other shows.
constexpr int first_handle = 1000;

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return driver_call(__func__, [&] {
    *device = first_handle + ordinal;
    return exists(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  return driver_call(__func__, [&] {
    if (!exists(dev - first_handle)) return CUDA_ERROR_INVALID_DEVICE;
    if (attrib != CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) return CUDA_ERROR_INVALID_VALUE;
    *pi = settings().virtual_memory ? 1 : 0;
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned* flags, int* active) {
  return driver_call(__func__, [&] {
    if (!exists(dev - first_handle)) return CUDA_ERROR_INVALID_DEVICE;
    *flags = 0;
    *active = has_context[dev - first_handle] ? 1 : 0;
    return CUDA_SUCCESS;
  });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr, unsigned cudaVersion,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* driverStatus) {
#define TARE_ENTRY(call) {#call, reinterpret_cast<void*>(&(call))}
  const std::map<std::string_view, void*> entries = {TARE_ENTRY(cuGetErrorName),
                                                     TARE_ENTRY(cuDeviceGet),
                                                     TARE_ENTRY(cuDeviceGetAttribute),
                                                     TARE_ENTRY(cuDevicePrimaryCtxGetState),
                                                     TARE_ENTRY(cuMemAddressReserve),
                                                     TARE_ENTRY(cuMemAddressFree),
                                                     TARE_ENTRY(cuMemCreate),
                                                     TARE_ENTRY(cuMemRelease),
                                                     TARE_ENTRY(cuMemMap),
                                                     TARE_ENTRY(cuMemUnmap),
                                                     TARE_ENTRY(cuMemSetAccess),
                                                     TARE_ENTRY(cuMemGetAllocationGranularity)};
#undef TARE_ENTRY
  return runtime_call(__func__, [&] {
    if (cudaVersion > CUDA_VERSION) return cudaErrorInvalidValue;
    const bool found = entries.contains(symbol);
    *funcPtr = found ? entries.at(symbol) : nullptr;
    *driverStatus = found ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
  });
}
