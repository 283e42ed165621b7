#include "kernels/launch.cuh"
#include "update/op.h"

namespace tare::cuda {
namespace {

/// Each thread works out Adam's bias correction, so it takes several elements.
constexpr std::int64_t per_block = block_size * 8;

/// As many parameters as a kernel's arguments have room for. Each has a run of blocks.
template <class T>
struct Parameters {
  static constexpr std::size_t most = 48;
  struct One {
    UpdateOperands<T> operands;
    std::int64_t count, last_block;
  } each[most];
};

template <class T>
__global__ void update(UpdateRule rule, const __grid_constant__ Parameters<T> parameters,
                       const Status* status) {
  if (status->site != 0) return;
  const auto* own = parameters.each;
  while (own->last_block <= blockIdx.x) ++own;
  const std::int64_t first_block = own == parameters.each ? 0 : own[-1].last_block;
  const std::int64_t stride = (own->last_block - first_block) * blockDim.x;
  const Stepper<T> stepper(rule, own->operands);
  for (auto i = (blockIdx.x - first_block) * blockDim.x + threadIdx.x; i < own->count; i += stride)
    stepper.apply(rule.kind, i);
}

__global__ void increment(std::int64_t* counter, const Status* status) {
  if (status->site == 0) ++*counter;
}

class UpdateOnGpu final : public Kernel {
 public:
  UpdateOnGpu(const Update& op, const Signature& signature)
      : rule_(op.rule), dtype_(signature.inputs[0].dtype), sizes_(op.sizes(signature)) {}

  void run(const Launch& launch) const override {
    with_real_type(dtype_, [&]<class T>(T) {
      for (std::size_t first = 0; first < sizes_.size(); first += Parameters<T>::most) {
        Parameters<T> parameters{};
        unsigned blocks = 0;
        for (std::size_t i = first; i < std::min(first + Parameters<T>::most, sizes_.size()); ++i) {
          blocks += grid_for(sizes_[i], per_block).blocks.x;
          parameters.each[i - first] = {UpdateOperands<T>::of(launch, rule_, i), sizes_[i], blocks};
        }
        launch_kernel(update<T>, {blocks, block_size}, launch, rule_, parameters, launch.status.word);
      }
    });
  }

 private:
  UpdateRule rule_;
  DType dtype_;
  std::vector<std::int64_t> sizes_;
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
