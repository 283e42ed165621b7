// Runs the ops of ops/src/tasks/per_task.h on a GPU. Each task gets one thread, or one block if it uses a
// team.
#include "boxes/suppression.h"
#include "ctc/steps.h"
#include "kernels/launch.cuh"
#include "replicas/routing.h"
#include "resample/bands.h"
#include "select/steps.h"

namespace tare::cuda {
namespace {

struct GpuTeam {
  __device__ void report(std::int64_t value, std::int64_t limit) const { cuda::report(status, value, limit); }
  template <class F>
  __device__ void for_each(std::int64_t first, std::int64_t last, const F& f) const {
    for (std::int64_t i = first + member; i < last; i += size) f(i);
  }
  template <class T, class F>
  __device__ void for_lanes(std::int64_t count, const F& f) const {
    for (std::int64_t i = member; i < count; i += size) f(OneLane<T>(), i);
  }
  __device__ void sync() const { __syncthreads(); }

  StatusRef status;
  unsigned member, size;
};

template <class Step>
__global__ void run_tasks(const __grid_constant__ Step step, std::int64_t tasks,
                          const __grid_constant__ TaskOperands operands, StatusRef status) {
  if constexpr (Step::has_team) {
    for (std::int64_t task = blockIdx.x; task < tasks; task += gridDim.x)
      step(task, operands, GpuTeam{status, threadIdx.x, blockDim.x});
  } else {
    for (auto task = first_task(); task < tasks; task += task_stride())
      step(task, operands, GpuTeam{status, 0, 1});
  }
}

template <class Step>
class TaskKernelOnGpu final : public Kernel {
 public:
  TaskKernelOnGpu(const PerTask<Step>& op, const Signature& /*signature*/) : step_(op.step) {}

  void run(const Launch& launch) const override {
    if (const std::int64_t tasks = step_.tasks()) {
      launch_kernel(run_tasks<Step>, grid_for(tasks, Step::has_team ? 1 : block_size), launch, step_, tasks,
                    TaskOperands::of(launch), launch.status);
    }
  }

 private:
  Step step_;
};

template <class... Steps>
struct TasksOnGpu : KernelFor<PerTask<Steps>, TaskKernelOnGpu<Steps>>... {
  TasksOnGpu() : KernelFor<PerTask<Steps>, TaskKernelOnGpu<Steps>>(DeviceType::cuda)... {}
};

template <class T>
using RealTasksOnGpu =
    TasksOnGpu<CtcPaths<T>, CtcGradient<T>, Suppression<T>, ResizeBands<T>, BoxBands<T>, TransposedBands<T>>;

const TasksOnGpu<RowKeys, PartStarts, RowRequests, Compaction, CountComparison> integer_registrations;
const RealTasksOnGpu<float> float_registrations;
const RealTasksOnGpu<double> double_registrations;

}  // namespace
}  // namespace tare::cuda
