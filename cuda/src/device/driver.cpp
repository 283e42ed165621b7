#include "device/driver.h"

#include "base/fail.h"
#include "device/check.h"

namespace tare::cuda {
namespace {

void* entry_point(const char* name) {
  void* function = nullptr;
  cudaDriverEntryPointQueryResult found = cudaDriverEntryPointSymbolNotFound;
  // Ask for the major version of our cuda.h, so that the function matches the signature declared there.
  check(cudaGetDriverEntryPointByVersion(name, &function, CUDA_VERSION / 1000 * 1000, cudaEnableDefault,
                                         &found),
        "cudaGetDriverEntryPointByVersion");
  if (found != cudaDriverEntryPointSuccess)
    fail<DeviceError>("NVIDIA's driver has no {}; install a newer one", name);
  return function;
}

CUdevice handle_of(int device) {
  CUdevice handle = 0;
  check(driver().cuDeviceGet(&handle, device), "cuDeviceGet");
  return handle;
}

}  // namespace

const Driver& driver() {
#define TARE_FETCH(call) reinterpret_cast<decltype(Driver::call)>(entry_point(#call)),
  static const Driver calls{TARE_DRIVER_CALLS(TARE_FETCH)};
#undef TARE_FETCH
  return calls;
}

void check(CUresult result, std::string_view call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  if (driver().cuGetErrorName(result, &name) != CUDA_SUCCESS) name = "an unknown error";
  fail<DeviceError>("{} failed with {}", call, name);
}

bool has_context(int device) {
  unsigned flags = 0;
  int active = 0;
  check(driver().cuDevicePrimaryCtxGetState(handle_of(device), &flags, &active),
        "cuDevicePrimaryCtxGetState");
  return active != 0;
}

bool has_virtual_memory(int device) {
  int supported = 0;
  check(driver().cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
                                      handle_of(device)),
        "cuDeviceGetAttribute");
  return supported != 0;
}

}  // namespace tare::cuda
