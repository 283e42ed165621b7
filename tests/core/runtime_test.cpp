#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "base/log.h"
#include "host/host.h"
#include "host/parallel.h"
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {
namespace {

TEST(Runtime, ListsDevicesWithTheirMemory) {
  EXPECT_EQ(devices().front(), Device::cpu());
  for (const Device device : devices()) {
    const DeviceInfo info = device_info(device);
    EXPECT_FALSE(info.name.empty());
    EXPECT_GT(info.free_memory, 0_B);
    EXPECT_LE(info.free_memory, info.total_memory);
    EXPECT_EQ(Device::parse(to_string(device)), device);
  }
  EXPECT_ERROR(set_default_device(Device::cuda(63)), DeviceError, "cuda:63");
  EXPECT_ERROR(Device::parse("gpu0"), ValueError, "'gpu0'", "cuda:N");
}

TEST(Runtime, ParallelForCoversTheRangeOnTheThreadsAskedFor) {
  const auto threads_used = [](std::int64_t count) {
    std::mutex mutex;
    std::set<std::thread::id> threads;
    std::vector<int> visits(count);
    parallel_for(count, 1, [&](std::int64_t first, std::int64_t last) {
      const std::lock_guard lock(mutex);
      threads.insert(std::this_thread::get_id());
      while (first < last) ++visits[first++];
    });
    EXPECT_EQ(std::ranges::count(visits, 1), count);
    return threads.size();
  };
  set_thread_count(3);
  EXPECT_EQ(threads_used(1000003), 3);
  EXPECT_EQ(threads_used(100), 1);
  const Tensor x = random_normal({3, 160, 160}, {.device = Device::cpu()});
  const auto results = [&] { return std::pair(values(matmul(x, x)), values(sum(x))); };
  const auto with_all_cores = results();
  {
    const CoreLoan loan;
    EXPECT_EQ(threads_used(1000003), 1);
    EXPECT_EQ(threads_used(3000003), 3);
    EXPECT_EQ(results(), with_all_cores);
  }
  EXPECT_EQ(set_thread_count(1), 3);
  EXPECT_EQ(threads_used(1000003), 1);
  EXPECT_ERROR(set_thread_count(0), ValueError, "thread count of 0");
}

TEST(Runtime, ObeysTheTightestCgroupV2Ancestor) {
  const Folder root;
  root.write("proc/self/cgroup", "0::/a/b\n");
  root.write("proc/meminfo", "MemTotal:  8388608 kB\nMemFree: 1 kB\nMemAvailable:  4194304 kB\n");
  root.write("sys/fs/cgroup/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cores(root.path() + "/"), std::nullopt);
  EXPECT_EQ(host_info(root.path() + "/").free_memory, 4_GiB);

  root.write("sys/fs/cgroup/a/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.write("sys/fs/cgroup/a/memory.max", "1073741824\n");
  root.write("sys/fs/cgroup/a/memory.stat", "anon 268435456\nfile 999\n");
  EXPECT_EQ(cgroup_cores(root.path() + "/"), 3);
  EXPECT_EQ(host_info(root.path() + "/").total_memory, 1_GiB);
  EXPECT_EQ(host_info(root.path() + "/").free_memory, 768_MiB);
}

TEST(Runtime, ObeysCgroupV1) {
  const Folder root;
  root.write("proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/docker/x\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cores(root.path() + "/"), 2);
}

TEST(Runtime, LogsToTheSinkUpToTheVerbosity) {
  std::vector<std::string> lines;
  set_log_sink([&](LogLevel /*level*/, std::string_view line) { lines.emplace_back(line); });
  set_verbosity(LogLevel::warning);
  write_log(LogLevel::warning, "shown");
  write_log(LogLevel::info, "too detailed");
  EXPECT_EQ(set_verbosity(LogLevel::silent), LogLevel::warning);
  write_log(LogLevel::error, "silenced");
  EXPECT_TRUE(set_log_sink({}));
  EXPECT_EQ(lines, std::vector<std::string>{"shown"});
}

TEST(Runtime, SharedMemoryIsNotFreeAndEveryKindOfLimitHolds) {
  const auto info_with = [](const std::string& groups, const std::map<std::string, std::string>& files) {
    const Folder root;
    root.write("proc/self/cgroup", groups);
    root.write("proc/meminfo", "MemTotal:  8388608 kB\nMemAvailable:  4194304 kB\n");
    for (const auto& [name, content] : files) root.write("sys/fs/cgroup/" + name, content);
    const auto info = host_info(root.path() + "/");
    return std::pair(info.total_memory, info.free_memory);
  };
  EXPECT_EQ(info_with("0::/a\n", {{"a/memory.max", "1073741824\n"},
                                  {"a/memory.stat", "anon 1048576\nfile 900000000\nshmem 805306368\n"}}),
            std::pair(1_GiB, 255_MiB));
  EXPECT_EQ(info_with("0::/a\n", {{"a/memory.max", "max\n"}, {"a/memory.high", "536870912\n"}}),
            std::pair(512_MiB, 512_MiB));
  EXPECT_EQ(info_with("4:memory:/docker/x\n",
                      {{"memory/memory.limit_in_bytes", "9223372036854771712\n"},
                       {"memory/memory.stat",
                        "hierarchical_memory_limit 1073741824\ntotal_rss 0\ntotal_shmem 268435456\n"}}),
            std::pair(1_GiB, 768_MiB));
}

TEST(Runtime, AControllerMayBeMountedUnderAnotherOrderOfNames) {
  const Folder root;
  root.write("proc/self/cgroup", "2:cpuacct,cpu:/x\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/x/cpu.cfs_quota_us", "300000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/x/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cores(root.path() + "/"), 3);
}

}  // namespace
}  // namespace tare::test
