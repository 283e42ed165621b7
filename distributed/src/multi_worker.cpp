// Implements MultiWorkerMirroredStrategy. The calling thread acts as the rank's replica. See Note [Ranks].
#include <tare/distributed/multi_worker.h>

#include "base/fail.h"
#include "base/log.h"
#include "base/thread_state.h"
#include "device/backend.h"
#include "device/shutdown.h"
#include "job.h"
#include "mirrors.h"
#include "step/strategy_runner.h"
#include "watchdog.h"

namespace tare::distributed {
namespace {

struct OverMpi final : Communicator {
  void start(int /*local_rank*/, const Collective& collective, const Operands& operands) override {
    Ranks::of_job().run(collective, operands);
  }
};

/// This rank's replica, with its communicator and watchdog.
class Connection {
 public:
  explicit Connection(const MultiWorkerOptions& options)
      : group_(std::make_shared<MirroredGroup>(std::vector{options.device.value()},
                                               options.bucket_size.count(), Ranks::of_job())),
        replica_(group_, 0),
        timeout_(options.timeout) {
    MirroredGroup& group = *group_;
    if (replica_.device().is_cpu()) {
      group.communicator = std::make_unique<OverMpi>();
      return;
    }
    group.communicator = gpus().driver->communicator(group);
    watchdog_ = watch_over(group, options.timeout);
    group.communicator->connect(0);
  }

  ~Connection() {
    watchdog_ = {};
    const std::jthread deadline =
        end_job_after(timeout_ + std::chrono::minutes(1), "closing its connections");
    replica_.group->communicator = nullptr;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void as_replica(const std::function<void()>& work) {
    const OnReplica here(replica_);
    work();
  }

  void run(const std::function<void()>& work, bool waits_for_device) {
    MirroredGroup& group = *group_;
    const RandomKey next = take_process_draws(0);
    replica_.random =
        group.ranks.from_chief("a step, or strategy.run()", RandomStream{next.seed, next.stream});
    replica_.shard = {};
    replica_.answered.clear();
    group.mirrors.before_run();
    try {
      as_replica([&] {
        group.mirrors.catch_up(0);
        work();
        if (waits_for_device) synchronize(replica_.device());
        group.mirrors.compare_writes();
      });
    } catch (...) {
      group.mirrors.after_run(false);
      group.communicator->finish(0);
      throw;
    }
    group.mirrors.after_run(true);
    set_process_stream(replica_.random);
  }

 private:
  std::shared_ptr<MirroredGroup> group_;
  ReplicaContext replica_;
  std::chrono::duration<double> timeout_;
  std::jthread watchdog_;
};

class OneOfSeveralRanks final : public nn::Strategy::Runner {
 public:
  explicit OneOfSeveralRanks(const MultiWorkerOptions& options) : options_(options) {}

  std::vector<Device> devices() const override { return {options_.device.value()}; }
  Ranks& ranks() const override { return Ranks::of_job(); }

  void run(std::function<void()> work, Wait wait) override {
    nn::require_outermost();
    const std::lock_guard lock(mutex_);
    ranks().together([&] {
      if (!connection_) connection_.emplace(options_);
      connection_->run(work, wait == Wait::for_devices);
    });
  }

  void peek(std::function<void()> work) override {
    nn::require_outermost();
    const std::lock_guard lock(mutex_);
    ranks().together([&] { connection_ ? connection_->as_replica(work) : work(); });
  }

 private:
  bool let_go(Device gpu) {
    if (gpu != options_.device) return true;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (lock) connection_.reset();
    return lock.owns_lock();
  }

  MultiWorkerOptions options_;
  std::mutex mutex_;
  std::optional<Connection> connection_;
  BeforeShutdown before_shutdown_{[this](Device gpu) { return let_go(gpu); }};
};

Device device_for(int local_rank) {
  if (default_device().is_cpu()) return Device::cpu();
  if (gpus().count == 1) return Device::cuda(0);  // The launcher may show each rank only its own GPU.
  if (local_rank >= gpus().count) {
    fail<DeviceError>(
        "MultiWorkerMirroredStrategy: each rank needs a GPU of its own, but this machine has {} GPUs and at "
        "least {} ranks",
        gpus().count, local_rank + 1);
  }
  return Device::cuda(local_rank);
}

std::shared_ptr<nn::Strategy::Runner> runner_for(MultiWorkerOptions options) {
  nn::require_timeout("MultiWorkerMirroredStrategy", options.timeout);
  const Membership job = join_job(options.timeout);
  if (!job.ranks.are_several()) {
    if (options.device) set_default_device(*options.device);
    return nn::one_replica(default_device());
  }
  job.ranks.together([&] {
    if (!options.device) options.device = device_for(job.local_rank);
    set_default_device(*options.device);
    const auto on_cpu = job.ranks.meet("the construction of a strategy", options.device->is_cpu() ? 1 : 0);
    if (std::ranges::min(on_cpu) == std::ranges::max(on_cpu)) return;
    fail<DeviceError>(
        "MultiWorkerMirroredStrategy: rank {} uses a GPU, but rank {} uses the CPU; all ranks must use the "
        "same kind of device",
        std::ranges::min_element(on_cpu) - on_cpu.begin(), std::ranges::max_element(on_cpu) - on_cpu.begin());
  });
  return std::make_shared<OneOfSeveralRanks>(options);
}

}  // namespace

MultiWorkerMirroredStrategy::MultiWorkerMirroredStrategy(const MultiWorkerOptions& options)
    : Strategy(runner_for(options)) {}

}  // namespace tare::distributed
