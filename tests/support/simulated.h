#pragma once

#include <tare/core/device.h>
#include <tare/core/runtime.h>

namespace tare::test {

/// Some tests would take minutes on the simulated GPU, and no time on a real one.
inline bool is_simulated() { return device_info(default_device()).name == "Simulated GPU"; }

}  // namespace tare::test
