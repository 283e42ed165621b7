// Reports the versions of NVIDIA's driver and libraries, for `tare doctor`.
#pragma once

#include <vector>

#include "device/backend.h"

namespace tare::cuda {

std::vector<Version> library_versions();

}  // namespace tare::cuda
