#include <tare/distributed/mirrored.h>
#include <unistd.h>

#include <algorithm>

#include "base/fail.h"
#include "device/backend.h"
#include "device/shutdown.h"
#include "team.h"

namespace tare::distributed {
namespace {

constexpr int most_replicas = 256;

std::vector<Device> from_the_default(std::optional<int> count) {
  if (count && (*count < 1 || *count > most_replicas))
    fail<ValueError>("MirroredStrategy: got {} replicas, expected 1 to {}", *count, most_replicas);
  const Device first = default_device();
  std::vector<Device> chosen(count.value_or(first.is_cpu() ? 1 : gpus().count), first);
  if (first.is_cpu()) return chosen;
  if (std::ssize(chosen) > gpus().count) {
    fail<DeviceError>(
        "MirroredStrategy: got {} replicas, but each needs a GPU of its own, and the machine has {}",
        chosen.size(), gpus().count);
  }
  for (int i = 0; i < std::ssize(chosen); ++i) chosen[i].index = (first.index + i) % gpus().count;
  return chosen;
}

std::vector<Device> chosen_devices(const MirroredOptions& options) {
  const std::vector<Device>& listed = options.devices;
  if (listed.empty()) return from_the_default(options.replicas);
  if (options.replicas)
    fail<ValueError>("MirroredStrategy: got both devices and replicas; set only one of these options");
  for (const Device device : listed) {
    if (device.type != listed[0].type)
      fail<ValueError>("MirroredStrategy: got {} and {}, expected only GPUs or only the CPU", listed[0],
                       device);
    if (!device.is_cpu() && std::ranges::count(listed, device) > 1)
      fail<ValueError>("MirroredStrategy: got {} twice, but each replica needs a GPU of its own", device);
    require_present(device);
  }
  return listed;
}

/// A forked child has none of the team's threads, so it can neither use the team nor join its threads.
struct TeamDeleter {
  bool is_inherited() const { return process != getpid(); }
  void operator()(Team* team) const {
    if (!is_inherited()) std::default_delete<Team>()(team);
  }
  pid_t process = getpid();
};

class SeveralReplicas final : public nn::Strategy::Runner {
 public:
  explicit SeveralReplicas(MirroredOptions options) : options_(std::move(options)) {}

  std::vector<Device> devices() const override { return options_.devices; }

  void run(std::function<void()> work, Wait wait) override {
    nn::require_outermost();
    const std::lock_guard lock(mutex_);
    if (team_ == nullptr || team_.get_deleter().is_inherited() || team_->is_broken()) {
      team_ = nullptr;  // Destroy the old team first, so that two teams never hold memory at once.
      team_ = {new Team(options_), TeamDeleter()};
    }
    team_->run(std::move(work), wait);
  }

 private:
  bool let_go(Device gpu) {
    if (std::ranges::count(options_.devices, gpu) == 0) return true;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock) team_ = nullptr;
    return lock.owns_lock();
  }

  MirroredOptions options_;
  std::mutex mutex_;
  std::unique_ptr<Team, TeamDeleter> team_;
  BeforeShutdown before_shutdown_{[this](Device gpu) { return let_go(gpu); }};
};

std::shared_ptr<nn::Strategy::Runner> runner_for(MirroredOptions options) {
  nn::require_timeout("MirroredStrategy", options.timeout);
  options.devices = chosen_devices(options);
  if (options.devices.size() == 1) return nn::one_replica(options.devices[0]);
  return std::make_shared<SeveralReplicas>(std::move(options));
}

}  // namespace

MirroredStrategy::MirroredStrategy(const MirroredOptions& options) : Strategy(runner_for(options)) {}

}  // namespace tare::distributed
