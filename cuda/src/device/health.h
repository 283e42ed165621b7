#pragma once

#include <tare/core/device.h>

namespace tare::cuda {

/// Reads the GPU's load, temperature and throttling from NVML, which comes with the driver. Returns nullopt
/// if NVML is missing or does not know the GPU.
std::optional<DeviceHealth> health_of(int device);

}  // namespace tare::cuda
