// A thread for each block of random bits.
#include "kernels/launch.cuh"
#include "sampling/op.h"

namespace tare::cuda {
namespace {

/// Calls `use(element, bits, place in the block)`.
template <int n, class Use>
__device__ void for_random_elements(const Draw& draw, std::int64_t count, Use use) {
  const std::int64_t lead = draw.first % n;
  for (auto block = first_task(); block * n - lead < count; block += task_stride()) {
    const RandomBlock bits = philox(draw.seed, draw.current_stream(), draw.first / n + block);
    for (int i = 0; i < n; ++i) {
      if (const std::int64_t at = block * n - lead + i; at >= 0 && at < count) use(at, bits, i);
    }
  }
}

template <class T>
__global__ void uniform(Draw draw, std::int64_t count, T* y) {
  for_random_elements<Uniform::per_block<T>>(
      draw, count,
      [&](std::int64_t at, const RandomBlock& bits, int i) { y[at] = Uniform::value<T>(bits, i); });
}

template <class T>
__global__ void dropout(Draw draw, std::uint32_t threshold, T scale, std::int64_t count, const T* x, T* y) {
  for_random_elements<Dropout::per_block>(draw, count, [&](std::int64_t at, const RandomBlock& bits, int i) {
    y[at] = bits.word[i] >= threshold ? x[at] * scale : 0;
  });
}

class UniformOnGpu final : public Kernel {
 public:
  UniformOnGpu(Uniform op, const Signature& /*signature*/) : op_(std::move(op)) {}

  void run(const Launch& launch) const override {
    const std::int64_t count = op_.shape.elements();
    with_real_type(op_.dtype, [&]<class T>(T) {
      launch_kernel(uniform<T>, grid_for(count, block_size * Uniform::per_block<T>), launch, op_.draw(launch),
                    count, launch.out<T>());
    });
  }

 private:
  Uniform op_;
};

class DropoutOnGpu final : public Kernel {
 public:
  DropoutOnGpu(Dropout op, const Signature& signature) : op_(std::move(op)), spec_(signature.inputs[0]) {}

  void run(const Launch& launch) const override {
    const std::int64_t count = spec_.shape.elements();
    with_real_type(spec_.dtype, [&]<class T>(T) {
      launch_kernel(dropout<T>, grid_for(count, block_size * Dropout::per_block), launch, op_.draw(launch),
                    op_.threshold(), static_cast<T>(op_.scale()), count, launch.in<T>(0), launch.out<T>());
    });
  }

 private:
  Dropout op_;
  TensorSpec spec_;
};

const KernelFor<Uniform, UniformOnGpu> uniform_registration(DeviceType::cuda);
const KernelFor<Dropout, DropoutOnGpu> dropout_registration(DeviceType::cuda, {.widen = Widen::halves});

}  // namespace
}  // namespace tare::cuda
