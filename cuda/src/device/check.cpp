#include "device/check.h"

#include "base/fail.h"
#include "base/log.h"
#include "device/driver.h"

namespace tare::cuda {
namespace {

std::string_view advice(cudaError_t result) {
  switch (result) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      return "; install an NVIDIA driver as new as this build's CUDA, or rebuild with an older CUDA";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return "; rebuild with this GPU's number in CMAKE_CUDA_ARCHITECTURES";
    case cudaErrorMemoryAllocation:
      return "; the GPU has too little free memory for CUDA itself; run nvidia-smi to see what is using it";
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorLaunchFailure:
    case cudaErrorLaunchTimeout:
      return "; an earlier kernel failed, and this process can no longer use the GPU";
    default: return "";
  }
}

std::string describe(cudaError_t result, std::string_view call) {
  (void)cudaGetLastError();  // Clears the error, so that no later call is blamed for it.
  return text("{} failed with {}: {}{}", call, cudaGetErrorName(result), cudaGetErrorString(result),
              advice(result));
}

}  // namespace

void check(cudaError_t result, std::string_view call) {
  if (result != cudaSuccess) throw DeviceError(describe(result, call));
}

void check_quietly(cudaError_t result, std::string_view call) noexcept {
  if (result != cudaSuccess && result != cudaErrorCudartUnloading)
    write_log(LogLevel::warning, describe(result, call));
}

OnDevice::OnDevice(int index) {
  check(cudaGetDevice(&previous_), "cudaGetDevice");
  // Device 0 is current by default. Switching back to it when the program never used it would create a
  // context there, which takes GPU memory.
  restore_ = previous_ != index && has_context(previous_);
  check(cudaSetDevice(index), "cudaSetDevice");
}

OnDevice::~OnDevice() {
  if (restore_) check_quietly(cudaSetDevice(previous_), "cudaSetDevice");
}

}  // namespace tare::cuda
