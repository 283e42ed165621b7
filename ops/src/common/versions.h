#pragma once

#include "device/backend.h"

namespace tare {

/// Of Tare, and of the libraries that compute on the CPU.
std::vector<Version> library_versions();

}  // namespace tare
