// The uniform and dropout kernels. Each thread generates one block of random bits at a time.
#include "fused/addressing.h"
#include "kernels/launch.cuh"
#include "sampling/op.h"

namespace tare::cuda {
namespace {

/// Calls `use(element, bits, index_in_block)` for each of the `count` elements.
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

template <class Stored, class T = Computed<Stored>>
__global__ void dropout(Draw draw, std::uint32_t threshold, T scale, std::int64_t count, const Stored* x,
                        Stored* y) {
  for_random_elements<Dropout::per_block>(draw, count, [&](std::int64_t at, const RandomBlock& bits, int i) {
    y[at] = static_cast<Stored>(bits.word[i] >= threshold ? static_cast<T>(x[at]) * scale : 0);
  });
}

/// Vectorised dropout. The runs must be aligned, and start at the beginning of a block of random bits.
template <class Stored, int width, class T = Computed<Stored>>
__global__ void dropout_by_runs(Draw draw, std::uint32_t threshold, T scale, std::int64_t runs,
                                const Stored* x, Stored* y) {
  constexpr int n = Dropout::per_block;
#pragma unroll 1
  for (auto run = first_task(); run < runs; run += task_stride()) {
    const auto values = load_run<width>(x + run * width);
    Run<T, width> kept;
#pragma unroll
    for (int k = 0; k < width; k += n) {
      const RandomBlock bits = philox(draw.seed, draw.current_stream(), (draw.first + run * width + k) / n);
#pragma unroll
      for (int i = 0; i < n; ++i) kept.each[k + i] = bits.word[i] >= threshold ? values[k + i] * scale : 0;
    }
    store_run(y + run * width, kept);
  }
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
    with_stored_real(spec_.dtype, [&]<class Stored>(Stored) {
      constexpr int width = std::max(run_width_of<Stored>, Dropout::per_block);
      const bool by_runs = op_.first % Dropout::per_block == 0 && has_whole_runs(count, width, {spec_});
      launch_kernel(by_runs ? dropout_by_runs<Stored, width> : dropout<Stored>,
                    grid_for(count, block_size * (by_runs ? width : Dropout::per_block)), launch,
                    op_.draw(launch), op_.threshold(), static_cast<Computed<Stored>>(op_.scale()),
                    by_runs ? count / width : count, launch.in<Stored>(0), launch.out<Stored>());
    });
  }

 private:
  Dropout op_;
  TensorSpec spec_;
};

const KernelFor<Uniform, UniformOnGpu> uniform_registration(DeviceType::cuda);
const KernelFor<Dropout, DropoutOnGpu> dropout_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
