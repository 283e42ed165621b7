#include "kernels/launch.cuh"
#include "replicas/routing.h"

namespace tare::cuda {
namespace {

struct Reporter {
  __device__ void operator()(std::int64_t value, std::int64_t limit) const { report(status, value, limit); }
  StatusRef status;
};

template <class Step>
__global__ void route(Step step, std::int64_t tasks, RoutingOperands operands, StatusRef status) {
  for (auto task = first_task(); task < tasks; task += task_stride()) step(task, operands, Reporter{status});
}

template <class Step>
class RoutingOnGpu final : public Kernel {
 public:
  RoutingOnGpu(const Routing<Step>& op, const Signature& /*signature*/) : step_(op.step) {}

  void run(const Launch& launch) const override {
    if (const std::int64_t tasks = step_.tasks())
      launch_kernel(route<Step>, grid_for(tasks), launch, step_, tasks, RoutingOperands::of(launch),
                    launch.status);
  }

 private:
  Step step_;
};

template <class Step>
using Registration = KernelFor<Routing<Step>, RoutingOnGpu<Step>>;
const Registration<RowKeys> keys_registration(DeviceType::cuda);
const Registration<PartStarts> starts_registration(DeviceType::cuda);
const Registration<RowRequests> requests_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
