// What Linux lets this process use. `root` is "/" except in tests.
#pragma once

#include <tare/core/device.h>

#include <optional>
#include <string>

namespace tare {

/// The tightest CPU quota of the process's cgroup and its ancestors, in cores, rounded up.
std::optional<int> cgroup_cores(const std::string& root = "/");

/// The processor's name and the machine's memory, or the cgroup's if that is less.
DeviceInfo host_info(const std::string& root = "/");

}  // namespace tare
