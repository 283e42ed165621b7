// Every call to NVIDIA's libraries goes through check(), which turns a failure into a DeviceError.
#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

namespace tare::cuda {

void check(cudaError_t result, std::string_view call);

/// Logs a failure instead of throwing. Use it in clean-up code, which may run while the runtime is being
/// unloaded.
void check_quietly(cudaError_t result, std::string_view call) noexcept;

/// Makes a device current on this thread for a scope. The previous device is restored only if it has a
/// context.
class OnDevice {
 public:
  explicit OnDevice(int index);
  ~OnDevice();
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  int previous_ = 0;
  bool restore_ = false;
};

}  // namespace tare::cuda
