#include "kernels/launch.cuh"
#include "update/op.h"

namespace tare::cuda {
namespace {

template <class T>
__global__ void update(UpdateRule rule, UpdateOperands<T> operands, std::int64_t count,
                       const Status* status) {
  if (status->site != 0) return;
  const Stepper<T> stepper(rule, operands);
  for (auto i = first_task(); i < count; i += task_stride()) stepper.apply(rule.kind, i);
}

__global__ void increment(std::int64_t* counter, const Status* status) {
  if (status->site == 0) ++*counter;
}

class UpdateOnGpu final : public Kernel {
 public:
  UpdateOnGpu(const Update& op, const Signature& signature) : rule_(op.rule), spec_(signature.inputs[0]) {}

  void run(const Launch& launch) const override {
    constexpr std::int64_t per_thread =
        8;  // Spreads the cost of Adam's bias correction, which each thread works out.
    const std::int64_t count = spec_.shape.elements();
    with_real_type(spec_.dtype, [&]<class T>(T) {
      launch_kernel(update<T>, grid_for(count, block_size * per_thread), launch, rule_,
                    UpdateOperands<T>::of(launch), count, launch.status.word);
    });
  }

 private:
  UpdateRule rule_;
  TensorSpec spec_;
};

struct IncrementOnGpu final : Kernel {
  IncrementOnGpu(const Increment& /*op*/, const Signature& /*signature*/) {}
  void run(const Launch& launch) const override {
    launch_kernel(increment, {1, 1}, launch, launch.out<std::int64_t>(), launch.status.word);
  }
};

const KernelFor<Update, UpdateOnGpu> update_registration(DeviceType::cuda);
const KernelFor<Increment, IncrementOnGpu> increment_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
