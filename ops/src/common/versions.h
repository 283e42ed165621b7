#pragma once

#include "device/backend.h"

namespace tare {

/// Returns the versions of Tare and of the libraries that compute on the CPU.
std::vector<Version> library_versions();

}  // namespace tare
