// The optimizers' update kernel, which updates many parameters in one launch, and the kernel that increments
// step counters.
#include "fused/addressing.h"
#include "kernels/launch.cuh"
#include "update/op.h"

namespace tare::cuda {
namespace {

/// Each block first computes the step's constants, so it handles many elements to amortise that cost.
constexpr std::int64_t per_block = block_size * 16;

/// As many parameters as fit in a kernel's arguments. Each gets a consecutive range of blocks.
template <class T>
struct Parameters {
  static constexpr std::size_t most = 36;
  struct One {
    UpdateOperands<T> operands;
    UpdateSize size;
    std::int64_t last_block;
  } each[most];
};

template <class T>
__device__ bool is_aligned(const UpdateOperands<T>& at) {
  auto bits = reinterpret_cast<std::uintptr_t>(at.parameter) | reinterpret_cast<std::uintptr_t>(at.gradient);
  for (const T* slot : at.slots) bits |= reinterpret_cast<std::uintptr_t>(slot);
  return bits % 16 == 0;
}

/// Updates the run of a dense parameter that starts at `first`, in registers.
template <class T>
__device__ void update_run(const UpdateRule& rule, const Stepper<T>& stepper, const UpdateOperands<T>& at,
                           std::int64_t first) {
  constexpr int most_slots = UpdateRule::most_slots;
  const auto run_of = [&](const T* tensor) { return load_run<run_width_of<T>>(tensor + first).run; };
  Run<T, run_width_of<T>> parameter = run_of(at.parameter), slots[most_slots] = {};
  const auto gradient = run_of(at.gradient);
  for (int i = 0; i < most_slots; ++i) {
    if (at.slots[i] != nullptr) slots[i] = run_of(at.slots[i]);
  }
  UpdateOperands<T> copies{};
  copies.parameter = parameter.each;
  copies.gradient = gradient.each;
  for (int i = 0; i < most_slots; ++i) copies.slots[i] = slots[i].each;
  const Stepper<T> on_copies = stepper.on(copies);
#pragma unroll
  for (int k = 0; k < run_width_of<T>; ++k) on_copies.apply(rule.kind, rule.is_plain(), k, k);
  store_run(at.parameter + first, parameter);
  for (int i = 0; i < most_slots; ++i) {
    if (at.slots[i] != nullptr) store_run(at.slots[i] + first, slots[i]);
  }
}

template <class T>
__global__ void update(UpdateRule rule, const __grid_constant__ Parameters<T> parameters,
                       const StatusWord* status) {
  if (status->site != 0) return;
  const auto* own = parameters.each;
  while (own->last_block <= blockIdx.x) ++own;
  if (own->operands.is_skipped()) return;
  const std::int64_t first_block = own == parameters.each ? 0 : own[-1].last_block;
  const std::int64_t stride = (own->last_block - first_block) * blockDim.x;
  // Compute the constants once per block. Adam's bias correction needs two float64 powers, which on most GPUs
  // cost more than updating a thread's elements.
  __shared__ Stepper<T> of_block;
  if (threadIdx.x == 0) of_block = Stepper<T>(rule, own->operands);
  __syncthreads();
  const Stepper<T> stepper = of_block.on(own->operands);
  const bool is_plain = rule.is_plain();
  const auto [count, width] = own->size;
  const std::int64_t thread = (blockIdx.x - first_block) * blockDim.x + threadIdx.x;
  const std::int64_t runs = rule.is_sparse || !is_aligned(own->operands) ? 0 : count / run_width_of<T>;
  for (auto i = thread; i < runs; i += stride) update_run(rule, stepper, own->operands, i * run_width_of<T>);
  for (auto i = runs * run_width_of<T> + thread; i < count; i += stride) {
    const std::int64_t to = rule.is_sparse ? own->operands.rows[i / width] * width + i % width : i;
    if (to >= 0) stepper.apply(rule.kind, is_plain, to, i);
  }
}

struct Counters {
  std::int64_t* each[block_size];
};

__global__ void increment(const __grid_constant__ Counters counters, const bool* guard,
                          const StatusWord* status) {
  if (status->site == 0 && (guard == nullptr || *guard)) ++*counters.each[threadIdx.x];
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
          blocks += grid_for(sizes_[i].count, per_block).blocks.x;
          parameters.each[i - first] = {UpdateOperands<T>::of(launch, rule_, i), sizes_[i], blocks};
        }
        if (blocks > 0)
          launch_kernel(update<T>, {blocks, block_size}, launch, rule_, parameters, launch.status.word);
      }
    });
  }

 private:
  UpdateRule rule_;
  DType dtype_;
  std::vector<UpdateSize> sizes_;
};

struct IncrementOnGpu final : Kernel {
  IncrementOnGpu(const Increment& /*op*/, const Signature& /*signature*/) {}
  void run(const Launch& launch) const override {
    for (std::size_t first = 0; first < launch.outputs.size(); first += block_size) {
      const auto count =
          static_cast<unsigned>(std::min<std::size_t>(launch.outputs.size() - first, block_size));
      Counters counters{};
      for (unsigned i = 0; i < count; ++i) counters.each[i] = launch.out<std::int64_t>(first + i);
      launch_kernel(increment, {1, count}, launch, counters, Increment::guard(launch), launch.status.word);
    }
  }
};

const KernelFor<Update, UpdateOnGpu> update_registration(DeviceType::cuda);
const KernelFor<Increment, IncrementOnGpu> increment_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
