// Runs the kernels of per_task.h on the CPU.
#pragma once

#include "common/cpu.h"
#include "tasks/per_task.h"

namespace tare {

/// A team of one thread. A step that uses for_lanes() needs a derived team that adds it.
struct CpuTeam {
  void report(std::int64_t value, std::int64_t limit) const { tare::report(status, value, limit); }
  template <class F>
  void for_each(std::int64_t first, std::int64_t last, const F& f) const {
    for (std::int64_t i = first; i < last; ++i) f(i);
  }
  void sync() const {}

  StatusRef status;
};

template <class Step, class Team = CpuTeam>
class TaskKernelOnCpu final : public Kernel {
 public:
  TaskKernelOnCpu(const PerTask<Step>& op, const Signature& /*signature*/) : step_(op.step) {}

  void run(const Launch& launch) const override {
    const TaskOperands operands = TaskOperands::of(launch);
    Team team;
    team.status = launch.status;
    parallel_for(step_.tasks(), step_.cost(), [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t task = first; task < last; ++task) step_(task, operands, team);
    });
  }

 private:
  Step step_;
};

/// Constructing this registers the CPU kernels of `Steps`.
template <class... Steps>
struct TasksOnCpu : KernelFor<PerTask<Steps>, TaskKernelOnCpu<Steps>>... {
  TasksOnCpu() : KernelFor<PerTask<Steps>, TaskKernelOnCpu<Steps>>(DeviceType::cpu)... {}
};

}  // namespace tare
