#pragma once

#include <tare/core/device.h>

namespace tare::cuda {

/// From NVML, which comes with the driver. Nothing if it is missing, or does not know the GPU.
std::optional<DeviceHealth> health_of(int device);

}  // namespace tare::cuda
