// A thread for each element that is written. The gradient looks back at the windows that read its element, so
// overlapping windows need no atomics. Without `winners` the pooling is an average.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#include "kernels/launch.cuh"
#include "pool/op.h"
#include "tensor/elementwise.h"

namespace tare::cuda {
namespace {

template <class Stored>
using Computed = std::conditional_t<sizeof(Stored) == 2, float, Stored>;

struct Pixel {
  std::int64_t image, row, column, channel;

  __device__ Pixel(std::int64_t i, std::int64_t rows, std::int64_t columns, std::int64_t channels)
      : image(i / channels / columns / rows),
        row(i / channels / columns % rows),
        column(i / channels % columns),
        channel(i % channels) {}
};

template <class Stored, class Winner, class T = Computed<Stored>>
__global__ void pool(Window w, std::int64_t count, const Stored* x, Stored* y, Winner* winners) {
  for (auto index = first_task(); index < count; index += task_stride()) {
    const Pixel at(index, w.rows.output, w.columns.output, w.channels);
    T total = 0;
    T best = -INFINITY;
    std::int64_t winner = w.rows.first_tap(at.row) * w.columns.taps + w.columns.first_tap(at.column);
    for (std::int64_t i = w.rows.first_tap(at.row); i < w.rows.last_tap(at.row); ++i) {
      const std::int64_t line = (at.image * w.rows.input + w.rows.source(at.row, i)) * w.columns.input;
      for (std::int64_t j = w.columns.first_tap(at.column); j < w.columns.last_tap(at.column); ++j) {
        const T value = T(x[(line + w.columns.source(at.column, j)) * w.channels + at.channel]);
        total += value;
        if (value > best || value != value) {
          best = value;
          winner = i * w.columns.taps + j;
        }
      }
    }
    y[index] =
        Stored(winners != nullptr
                   ? best
                   : total / static_cast<T>(w.rows.real_taps(at.row) * w.columns.real_taps(at.column)));
    if (winners != nullptr) winners[index] = static_cast<Winner>(winner);
  }
}

template <class Stored, class Winner, class T = Computed<Stored>>
__global__ void pool_gradient(Window w, std::int64_t count, const Stored* dy, const Winner* winners,
                              Stored* dx) {
  for (auto index = first_task(); index < count; index += task_stride()) {
    const Pixel at(index, w.rows.input, w.columns.input, w.channels);
    T total = 0;
    for (std::int64_t row = w.rows.first_reader(at.row); row < w.rows.last_reader(at.row); ++row) {
      for (std::int64_t column = w.columns.first_reader(at.column); column < w.columns.last_reader(at.column);
           ++column) {
        const std::int64_t from =
            ((at.image * w.rows.output + row) * w.columns.output + column) * w.channels + at.channel;
        const std::int64_t tap =
            (at.row - w.rows.source(row, 0)) * w.columns.taps + at.column - w.columns.source(column, 0);
        if (winners == nullptr) {
          total += T(dy[from]) / static_cast<T>(w.rows.real_taps(row) * w.columns.real_taps(column));
        } else if (winners[from] == tap) {
          total += T(dy[from]);
        }
      }
    }
    dx[index] = Stored(total);
  }
}

template <class TheOp>
class PoolingOnGpu final : public Kernel {
 public:
  PoolingOnGpu(TheOp op, const Signature& signature) : op_(std::move(op)), result_(signature.outputs[0]) {}

  void run(const Launch& launch) const override {
    const std::int64_t count = result_.shape.elements();
    const bool is_max = op_.pooling == Pooling::max;
    const auto with_types = [&]<class T, class Winner>(T, Winner) {
      if constexpr (std::is_same_v<TheOp, Pool>) {
        launch_kernel(pool<T, Winner>, grid_for(count), launch, op_.window, count, launch.in<T>(0),
                      launch.out<T>(), is_max ? launch.out<Winner>(1) : nullptr);
      } else {
        launch_kernel(pool_gradient<T, Winner>, grid_for(count), launch, op_.window, count, launch.in<T>(0),
                      is_max ? launch.in<Winner>(1) : nullptr, launch.out<T>());
      }
    };
    op_.with_types(compute_type(result_.dtype), [&](auto real, auto winner) {
      if (result_.dtype == float16) return with_types(__half{}, winner);
      result_.dtype == bfloat16 ? with_types(__nv_bfloat16{}, winner) : with_types(real, winner);
    });
  }

 private:
  TheOp op_;
  TensorSpec result_;
};

const KernelFor<Pool, PoolingOnGpu<Pool>> pool_registration(DeviceType::cuda);
const KernelFor<PoolGradient, PoolingOnGpu<PoolGradient>> gradient_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
