// The few functions that exist only in CUDA's driver API. They are looked up through the runtime, so Tare
// never links libcuda.
#pragma once

#include <cuda.h>

#include <string_view>

namespace tare::cuda {

// clang-format off
#define TARE_DRIVER_CALLS(X) \
  X(cuGetErrorName) X(cuDeviceGet) X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxGetState) \
  X(cuMemGetAllocationGranularity) X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemCreate) X(cuMemRelease) \
  X(cuMemMap) X(cuMemUnmap) X(cuMemSetAccess)
// clang-format on

struct Driver {
#define TARE_MEMBER(call) decltype(&::call) call;  // NOLINT(bugprone-macro-parentheses)
  TARE_DRIVER_CALLS(TARE_MEMBER)
#undef TARE_MEMBER
};

const Driver& driver();
void check(CUresult result, std::string_view call);

bool has_context(int device);
bool has_virtual_memory(int device);

}  // namespace tare::cuda
