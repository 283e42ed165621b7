// Single-pass kernels for LayerNorm, RMSNorm, their gradients and BatchNorm's statistics. LayerNorm and
// RMSNorm keep each row in registers.
#include <cmath>

#include "kernels/rows.cuh"
#include "kernels/sum.cuh"
#include "normalize/op.h"

namespace tare::cuda {
namespace {

template <class T>
struct TwoSums {
  __device__ TwoSums operator+(const TwoSums& other) const {
    return {first + other.first, second + other.second};
  }
  T first, second;
};

/// The most threads that share a row. The gradient kernel holds three rows and two rows of sums, which uses
/// most of the registers available to a block of this size. Without vector accesses, each element also needs
/// its own address.
template <int width>
constexpr int most_lanes = width > 1 ? 512 : 256;
template <class Stored>
constexpr int held = 64 / sizeof(Computed<Stored>);

template <class Stored, class T = Computed<Stored>>
struct Operands {
  const Stored* x;
  const T *weight, *bias;  ///< RMSNorm has no bias.
  Stored* y;
  T *mean, *scale;
  T epsilon;
  T each;  ///< One over the length of a row.
};

template <class Stored, int width>
__global__ void __launch_bounds__(most_lanes<width>, 1)
    layer_norm(const __grid_constant__ Rows rows, const __grid_constant__ Operands<Stored> a) {
  using T = Computed<Stored>;
  for_each_row<width, held<Stored>>(rows, [&](std::int64_t row, auto share) {
    const auto x = share.load(a.x + row * rows.length);
    const bool centres = a.bias != nullptr;
    T total = 0;
    share.for_each([&](int j, int k) { total += x.runs[j][k]; });
    const T rough_mean = centres ? sum_across_row(total, rows.lanes) * a.each : 0;
    // The sum of the deviations corrects the rounding error of `rough_mean`, so a constant row gives exact
    // zeros.
    TwoSums<T> sums{};
    share.for_each([&](int j, int k) {
      const T deviation = x.runs[j][k] - rough_mean;
      sums = sums + TwoSums<T>{deviation, deviation * deviation};
    });
    sums = sum_across_row(sums, rows.lanes);
    const T correction = centres ? sums.first * a.each : 0, mean = rough_mean + correction;
    const T variance = sums.second * a.each - correction * correction;
    const T scale = rsqrt((variance < 0 ? 0 : variance) + a.epsilon);

    share.for_each_run([&](int j, int position) {
      const auto weight = load_run<width>(a.weight + position);
      const auto bias = centres ? load_run<width>(a.bias + position) : StoredRun<T, width>{};
      Run<T, width> y;
#pragma unroll
      for (int k = 0; k < width; ++k) y.each[k] = (x.runs[j][k] - mean) * scale * weight[k] + bias[k];
      store_run(a.y + row * rows.length + position, y);
    });
    if (share.first == 0 && share.length > 0) {
      a.mean[row] = mean;
      a.scale[row] = scale;
    }
  });
}

template <class Stored, class T = Computed<Stored>>
struct GradientOperands {
  const Stored *dy, *x;
  const T *weight, *mean, *scale;
  Stored* dx;
  T *dweight, *dbias;  ///< Partial sums, with one row for each block.
  T each;
  bool centres;
};

/// Each thread handles the same columns in every row, and accumulates their weight and bias gradients along
/// the way.
template <class Stored, int width>
__global__ void __launch_bounds__(most_lanes<width>, 1)
    layer_norm_gradient(const __grid_constant__ Rows rows,
                        const __grid_constant__ GradientOperands<Stored> a) {
  using T = Computed<Stored>;
  using Own = Share<width, held<Stored>>;
  const int thread = static_cast<int>(threadIdx.x);
  typename Own::template Values<T> dweight{}, dbias{};

  for_each_row<width, held<Stored>>(rows, [&](std::int64_t row, Own share) {
    const auto dy = share.load(a.dy + row * rows.length), x = share.load(a.x + row * rows.length);
    const auto weight = share.load(a.weight);
    const T mean = share.length > 0 ? a.mean[row] : 0, scale = share.length > 0 ? a.scale[row] : 0;
    const auto standardized = [&](int j, int k) { return (x.runs[j][k] - mean) * scale; };
    const auto weighted = [&](int j, int k) { return dy.runs[j][k] * weight.runs[j][k]; };
    TwoSums<T> sums{};
    share.for_each([&](int j, int k) {
      sums = sums + TwoSums<T>{weighted(j, k), weighted(j, k) * standardized(j, k)};
      dweight.runs[j].each[k] += dy.runs[j][k] * standardized(j, k);
      dbias.runs[j].each[k] += dy.runs[j][k];
    });
    sums = sum_across_row(sums, rows.lanes);
    const T shift = a.centres ? sums.first * a.each : 0, slope = sums.second * a.each;
    share.store(a.dx + row * rows.length,
                [&](int j, int k) { return (weighted(j, k) - shift - standardized(j, k) * slope) * scale; });
  });

  // The threads that share these columns add their sums through shared memory, one element at a time.
  __shared__ TwoSums<T> of_thread[most_lanes<width>];
  const std::int64_t start = std::int64_t{blockIdx.x} * rows.length;
#pragma unroll
  for (int i = 0; i < held<Stored>; ++i) {
    const int j = i / width, k = i % width, column = (j * rows.lanes + thread) * width + k;
    TwoSums<T> sums{dweight.runs[j].each[k], dbias.runs[j].each[k]};
    of_thread[thread] = sums;
    __syncthreads();
    if (thread < rows.lanes && column < rows.length) {
#pragma unroll 1
      for (int other = thread + rows.lanes; other < static_cast<int>(blockDim.x); other += rows.lanes)
        sums = sums + of_thread[other];
      a.dweight[start + column] = sums.first;
      a.dbias[start + column] = sums.second;
    }
    __syncthreads();
  }
}

class LayerNormOnGpu final : public Kernel {
 public:
  LayerNormOnGpu(LayerNormRows op, const Signature& signature)
      : op_(std::move(op)),
        length_(signature.inputs[0].shape[-1]),
        count_(signature.inputs[0].shape.elements() / length_),
        layout_(signature.inputs[0].dtype, length_,
                {signature.inputs.begin(),
                 signature.inputs.begin() + std::min<std::ptrdiff_t>(std::ssize(signature.inputs), 3)}) {}

  void run(const Launch& launch) const override {
    layout_.apply([&]<class Stored, int width>(Stored, Addressing<int, width>) {
      using T = Computed<Stored>;
      const Rows rows(count_, length_, width, held<Stored>, most_lanes<width>);
      const T each = 1 / static_cast<T>(length_);
      if (op_.pass == LayerNormRows::Pass::forward) {
        launch_kernel(
            layer_norm<Stored, width>, rows.grid(), launch, rows,
            Operands<Stored>{launch.in<Stored>(0), launch.in<T>(1), op_.centres ? launch.in<T>(2) : nullptr,
                             launch.out<Stored>(), launch.out<T>(1), launch.out<T>(2),
                             static_cast<T>(op_.epsilon), each});
        return;
      }
      const Grid grid{static_cast<unsigned>(op_.parts), rows.grid().threads};
      launch_kernel(layer_norm_gradient<Stored, width>, grid, launch, rows,
                    GradientOperands<Stored>{launch.in<Stored>(0), launch.in<Stored>(1), launch.in<T>(2),
                                             launch.in<T>(3), launch.in<T>(4), launch.out<Stored>(),
                                             launch.out<T>(1), launch.out<T>(2), each, op_.centres});
    });
  }

 private:
  LayerNormRows op_;
  std::int64_t length_, count_;
  RowLayout layout_;
};

/// Accumulates the sum and the sum of squares. A thread sums deviations from its first value in float32, so
/// that a large mean loses no precision. total() converts them back to plain sums, in float64.
struct Moments {
  __device__ void add(float x) {
    if (count++ == 0) pivot = x;
    sum += x - pivot;
    squares += (x - pivot) * (x - pivot);
  }
  __device__ TwoSums<double> total() const {
    const double all = static_cast<double>(pivot) * count + sum;
    return {all, squares + (all + sum) * pivot};
  }

  float pivot = 0, sum = 0, squares = 0;
  int count = 0;
};

struct StoreMoments {
  __device__ void operator()(long long channel, TwoSums<double> total) const {
    const double average = total.first * each, spread = total.second * each - average * average;
    mean[channel] = static_cast<float>(average);
    variance[channel] = static_cast<float>(spread < 0 ? 0 : spread);
  }

  float *mean, *variance;
  double each;  ///< One over the number of rows.
};

template <class Stored, class Index, int width>
__global__ void __launch_bounds__(block_size)
    channel_moments(const __grid_constant__ SumGrid grid, const Stored* x, StoreMoments store) {
  const auto visit = [&](Index run, Moments* moments) {
    const auto values = load_run<width>(x + run * width);
#pragma unroll
    for (int k = 0; k < width; ++k) moments[k].add(values[k]);
  };
  accumulate<Index, Moments, width, 4>(grid, visit, store);
}

class ChannelMomentsOnGpu final : public Kernel {
 public:
  ChannelMomentsOnGpu(const ChannelMoments& /*op*/, const Signature& signature)
      : x_(signature.inputs[0]),
        rows_(x_.shape.elements() / x_.shape[-1]),
        addressing_{fits_32_bits(signature), has_whole_runs(x_.shape[-1], full_width(x_.dtype), {x_})},
        plan_({1, rows_, x_.shape[-1], 1}, addressing_.width(full_width(x_.dtype))) {
    workspace_bytes = plan_.workspace_bytes<TwoSums<double>>();
  }

  void run(const Launch& launch) const override {
    const StoreMoments store{launch.out<float>(0), launch.out<float>(1), 1 / static_cast<double>(rows_)};
    with_stored_real(x_.dtype, [&]<class Stored>(Stored) {
      if constexpr (std::is_same_v<Computed<Stored>, float>) {
        addressing_.apply<run_width_of<Stored>>([&]<class Index, int width>(Addressing<Index, width>) {
          launch_kernel(channel_moments<Stored, Index, width>, plan_.grid(), launch, plan_.arguments(launch),
                        launch.in<Stored>(0), store);
        });
      }
    });
    plan_.complete<TwoSums<double>>(launch, store);
  }

 private:
  TensorSpec x_;
  std::int64_t rows_;
  AddressingChoice addressing_;
  SumPlan plan_;
};

const KernelFor<LayerNormRows, LayerNormOnGpu> layer_norm_registration(DeviceType::cuda);
const KernelFor<ChannelMoments, ChannelMomentsOnGpu> moments_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
