// Finds out how many cores and how much memory Linux lets this process use. `root` is "/" except in tests.
#pragma once

#include <tare/core/device.h>

#include <optional>
#include <string>

namespace tare {

/// Returns the tightest CPU quota of the process's cgroup and its ancestors, in cores, rounded up.
std::optional<int> cgroup_cores(const std::string& root = "/");

/// Returns the processor's name and the machine's memory, reduced to the cgroup's limit if there is one.
DeviceInfo host_info(const std::string& root = "/");

}  // namespace tare
