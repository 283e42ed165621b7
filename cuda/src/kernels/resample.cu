// Resamples images and regions, using tables of weights. Each thread computes up to four channels of one
// pixel, spaced so that adjacent threads read adjacent elements. The gradient is also a gather, through
// transposed tables, so there are no atomics.
#include "kernels/launch.cuh"
#include "resample/op.h"

namespace tare::cuda {
namespace {

constexpr int channels_per_thread = 4;

template <class Stored>
__global__ void resample(const __grid_constant__ ResampleProblem<Computed<Stored>> p,
                         std::int64_t threads_per_pixel, std::int64_t tasks, const Stored* __restrict__ x,
                         Stored* y) {
  using T = Computed<Stored>;
  for (auto task = first_task(); task < tasks; task += task_stride()) {
    const std::int64_t pixel = task / threads_per_pixel, first_channel = task % threads_per_pixel;
    const std::int64_t line = pixel / p.columns.outputs, column = pixel % p.columns.outputs,
                       row = line % p.rows.outputs;
    T totals[channels_per_thread] = {};
    p.for_each_region(line / p.rows.outputs, [&](std::int64_t region, std::int64_t offset) {
      const auto rows = p.rows.of(region, row);
      if (rows.first == rows.last) return;
      const auto columns = p.columns.of(region, column);
#pragma unroll 1
      for (int i = rows.first; i < rows.last; ++i) {
#pragma unroll 1
        for (int j = columns.first; j < columns.last; ++j) {
          const T weight = rows.weights[i - rows.first] * columns.weights[j - columns.first];
          if (weight == 0) continue;
          const Stored* from = x + offset + (i * p.columns.inputs + j) * p.channels;
#pragma unroll
          for (int k = 0; k < channels_per_thread; ++k) {
            const std::int64_t channel = first_channel + k * threads_per_pixel;
            if (channel < p.channels) totals[k] += weight * load_run<1>(from + channel)[0];
          }
        }
      }
    });
#pragma unroll
    for (int k = 0; k < channels_per_thread; ++k) {
      const std::int64_t channel = first_channel + k * threads_per_pixel;
      if (channel < p.channels) store_run(y + pixel * p.channels + channel, Run<T, 1>{{totals[k]}});
    }
  }
}

template <class Stored>
class ResampleOnGpu final : public Kernel {
 public:
  ResampleOnGpu(const Resample& op, const Signature& signature) : problem_(op, signature) {}

  void run(const Launch& launch) const override {
    const std::int64_t threads_per_pixel =
        (problem_.channels + channels_per_thread - 1) / channels_per_thread;
    const std::int64_t tasks =
        problem_.results * problem_.rows.outputs * problem_.columns.outputs * threads_per_pixel;
    launch_kernel(resample<Stored>, grid_for(tasks), launch, problem_.of(launch), threads_per_pixel, tasks,
                  launch.in<Stored>(0), launch.out<Stored>());
  }

 private:
  ResampleProblem<Computed<Stored>> problem_;
};

std::unique_ptr<Kernel> prepare_resample(const Op& op, const Signature& signature) {
  std::unique_ptr<Kernel> kernel;
  with_stored_real(signature.inputs[0].dtype, [&]<class Stored>(Stored) {
    kernel = std::make_unique<ResampleOnGpu<Stored>>(static_cast<const Resample&>(op), signature);
  });
  return kernel;
}

const KernelRegistration registration(typeid(Resample), DeviceType::cuda, prepare_resample);

}  // namespace
}  // namespace tare::cuda
