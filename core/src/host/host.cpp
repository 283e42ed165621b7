#include "host/host.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "base/environment.h"

namespace tare {
namespace {

bool lists(const std::string& controllers, const std::string& controller) {
  return text(",{},", controllers).find(text(",{},", controller)) != std::string::npos;
}

/// Returns a cgroup v1 controller's mount point. The folder's name may list other controllers too, in any
/// order.
std::string mount_of(const std::string& cgroups, const std::string& controller) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(cgroups, ignored)) {
    if (lists(entry.path().filename(), controller)) return entry.path();
  }
  return cgroups + controller;
}

/// Returns the folders of this process's cgroup and all its ancestors, for cgroup v2 and for `controller` in
/// cgroup v1.
std::vector<std::string> cgroup_folders(const std::string& root, const std::string& controller) {
  const std::string cgroups = root + "sys/fs/cgroup/";
  std::vector<std::string> folders;
  std::ifstream file(root + "proc/self/cgroup");
  for (std::string id, controllers, path;
       getline(file, id, ':') && getline(file, controllers, ':') && getline(file, path);) {
    if (!controllers.empty() && !lists(controllers, controller)) continue;
    const std::string mount = controllers.empty() ? cgroups : mount_of(cgroups, controller);
    while (true) {
      folders.push_back(mount + path + '/');
      const std::size_t slash = path.rfind('/');
      if (slash == std::string::npos) break;
      path.erase(slash);
    }
  }
  return folders;
}

/// Returns the `index`th word of a file if it is a positive number. "max" and -1 both mean that there is no
/// limit.
std::optional<long long> positive_number(const std::string& path, int index = 0) {
  std::ifstream file(path);
  std::string word;
  for (int i = 0; i <= index; ++i) {
    if (!(file >> word)) return std::nullopt;
  }
  const auto number = parse_integer(word);
  return number > 0 ? number : std::nullopt;
}

/// Returns the rest of the first line that starts with `key`, without the separator.
std::string field(const std::string& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; getline(file, line);) {
    if (!line.starts_with(key)) continue;
    return line.substr(std::min(line.find_first_not_of(": \t", key.size()), line.size()));
  }
  return {};
}

std::size_t number_field(const std::string& path, std::string_view key) {
  std::size_t number = 0;
  std::istringstream(field(path, key)) >> number;
  return number;
}

/// Returns a cgroup's memory limit. `memory.high` counts as a limit, because Linux nearly stops a process
/// that exceeds it. A container sees its ancestors' limits only in `hierarchical_memory_limit`.
std::size_t memory_limit(const std::string& folder) {
  const std::size_t inherited = number_field(folder + "memory.stat", "hierarchical_memory_limit ");
  std::size_t limit = inherited > 0 ? inherited : SIZE_MAX;
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"})
    limit = std::min<std::size_t>(limit, positive_number(folder + name).value_or(-1));
  return limit;
}

/// Returns the memory that Linux cannot reclaim from a cgroup. That includes shared memory and tmpfs, but not
/// the page cache.
std::size_t memory_in_use(const std::string& folder) {
  const auto sum = [&](std::initializer_list<std::string_view> keys) {
    std::size_t bytes = 0;
    for (const std::string_view key : keys) bytes += number_field(folder + "memory.stat", key);
    return bytes;
  };
  return std::max(sum({"anon ", "shmem ", "slab_unreclaimable ", "kernel_stack ", "pagetables "}),
                  sum({"total_rss ", "total_shmem "}));
}

}  // namespace

std::optional<int> cgroup_cores(const std::string& root) {
  std::optional<int> cores;
  for (const std::string& folder : cgroup_folders(root, "cpu")) {
    auto quota = positive_number(folder + "cpu.max");
    auto period = positive_number(folder + "cpu.max", 1);
    if (!quota) {
      quota = positive_number(folder + "cpu.cfs_quota_us");
      period = positive_number(folder + "cpu.cfs_period_us");
    }
    if (!quota || !period) continue;
    const auto allowed = static_cast<int>((*quota + *period - 1) / *period);
    cores = std::min(allowed, cores.value_or(allowed));
  }
  return cores;
}

DeviceInfo host_info(const std::string& root) {
  std::size_t total = number_field(root + "proc/meminfo", "MemTotal") * 1024;
  std::size_t free = number_field(root + "proc/meminfo", "MemAvailable") * 1024;
  if (total == 0) {  // A chroot may have no /proc.
    total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    free = sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
  }
  for (const std::string& folder : cgroup_folders(root, "memory")) {
    const std::size_t limit = memory_limit(folder);
    total = std::min(total, limit);
    if (limit != SIZE_MAX) free = std::min(free, (Bytes(limit) - Bytes(memory_in_use(folder))).count());
  }
  const std::string name = field(root + "proc/cpuinfo", "model name");
  return {name.empty() ? "CPU" : name, Bytes(total), Bytes(free)};
}

}  // namespace tare
