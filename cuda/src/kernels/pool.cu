// Max and average pooling. Each thread writes 16 bytes of one pixel's channels. The gradient kernel gathers
// from the windows that cover its pixel, so overlapping windows need no atomics. `Winner` is the type that
// stores the position of each window's maximum, and is void for average pooling.
#include <cmath>

#include "kernels/divisor.cuh"
#include "pool/op.h"

namespace tare::cuda {
namespace {

template <class Index>
struct Range {
  __device__ Index size() const { return last - first; }
  Index first, last;
};

/// The device-side form of a Slide, with `Index` arithmetic.
template <class Index>
struct Axis {
  explicit Axis(const Slide& slide)
      : input(slide.input),
        output(slide.output),
        stride(slide.stride),
        taps(static_cast<Index>(slide.taps)),
        before(static_cast<Index>(slide.before)) {}

  /// Where the window of an output starts. That may be in the padding.
  __device__ Index start(Index position) const { return position * stride.value() - before; }
  /// The inputs that an output reads.
  __device__ Range<Index> sources(Index position) const {
    const Index first = start(position), last = first + taps;
    return {first > 0 ? first : 0, last < input.value() ? last : input.value()};
  }
  /// The outputs that read an input.
  __device__ Range<Index> readers(Index source) const {
    const Index padded = source + before, last = stride.divide(padded).quotient + 1;
    return {padded < taps ? 0 : stride.divide(padded - taps).quotient + 1,
            last < output.value() ? last : output.value()};
  }

  Divisor<Index> input, output, stride;
  Index taps, before;
};

template <class Index>
struct Images {
  Index tasks;
  Axis<Index> rows, columns;
  Divisor<Index> runs;  ///< The number of runs in one pixel's channels.
};

template <class Index>
struct Pixel {
  __device__ Pixel(Index task, const Divisor<Index>& rows, const Divisor<Index>& columns,
                   const Divisor<Index>& runs) {
    const Division<Index> by_runs = runs.divide(task), by_columns = columns.divide(by_runs.quotient);
    const Division<Index> by_rows = rows.divide(by_columns.quotient);
    image = by_rows.quotient;
    row = by_rows.remainder;
    column = by_columns.remainder;
    run = by_runs.remainder;
  }

  Index image, row, column, run;
};

template <class Stored, class Winner, class Index, int width>
__global__ void pool(const __grid_constant__ Images<Index> p, const Stored* __restrict__ x, Stored* y,
                     Winner* winners) {
  using T = Computed<Stored>;
  constexpr bool is_max = !std::is_void_v<Winner>;
  for (auto index = first_task<Index>(); index < p.tasks; index += task_stride<Index>()) {
    const Pixel<Index> at(index, p.rows.output, p.columns.output, p.runs);
    const Range<Index> rows = p.rows.sources(at.row), columns = p.columns.sources(at.column);
    const auto tap_at = [&](Index row, Index column) {
      return static_cast<int>((row - p.rows.start(at.row)) * p.columns.taps + column -
                              p.columns.start(at.column));
    };
    Run<T, width> result;
    int taps[width];
#pragma unroll
    for (int k = 0; k < width; ++k) {
      result.each[k] = is_max ? -INFINITY : 0;
      taps[k] = tap_at(rows.first, columns.first);
    }
#pragma unroll 1
    for (Index row = rows.first; row < rows.last; ++row) {
      const Index line = (at.image * p.rows.input.value() + row) * p.columns.input.value();
#pragma unroll 2
      for (Index column = columns.first; column < columns.last; ++column) {
        const auto values = load_run<width>(x + ((line + column) * p.runs.value() + at.run) * width);
#pragma unroll
        for (int k = 0; k < width; ++k) {
          if constexpr (!is_max) {
            result.each[k] += values[k];
          } else if (values[k] > result.each[k] || values[k] != values[k]) {
            result.each[k] = values[k];
            taps[k] = tap_at(row, column);
          }
        }
      }
    }
    if constexpr (is_max) {
      Run<Winner, width> run;
#pragma unroll
      for (int k = 0; k < width; ++k) run.each[k] = static_cast<Winner>(taps[k]);
      store_run(winners + index * width, run);
    } else {
      const auto count = static_cast<T>(rows.size() * columns.size());
#pragma unroll
      for (int k = 0; k < width; ++k) result.each[k] /= count;
    }
    store_run(y + index * width, result);
  }
}

template <class Stored, class Winner, class Index, int width>
__global__ void pool_gradient(const __grid_constant__ Images<Index> p, const Stored* __restrict__ dy,
                              const Winner* __restrict__ winners, Stored* dx) {
  using T = Computed<Stored>;
  for (auto index = first_task<Index>(); index < p.tasks; index += task_stride<Index>()) {
    const Pixel<Index> at(index, p.rows.input, p.columns.input, p.runs);
    const Range<Index> rows = p.rows.readers(at.row), columns = p.columns.readers(at.column);
    Run<T, width> total{};
#pragma unroll 1
    for (Index row = rows.first; row < rows.last; ++row) {
      const Index line = (at.image * p.rows.output.value() + row) * p.columns.output.value();
#pragma unroll 1
      for (Index column = columns.first; column < columns.last; ++column) {
        const Index from = ((line + column) * p.runs.value() + at.run) * width;
        const auto gradients = load_run<width>(dy + from);
        if constexpr (std::is_void_v<Winner>) {
          const T share = 1 / static_cast<T>(p.rows.sources(row).size() * p.columns.sources(column).size());
#pragma unroll
          for (int k = 0; k < width; ++k) total.each[k] += gradients[k] * share;
        } else {
          const auto tap = static_cast<int>((at.row - p.rows.start(row)) * p.columns.taps + at.column -
                                            p.columns.start(column));
          const auto won = load_run<width>(winners + from);
#pragma unroll
          for (int k = 0; k < width; ++k) {
            if (won[k] == tap) total.each[k] += gradients[k];
          }
        }
      }
    }
    store_run(dx + index * width, total);
  }
}

template <class TheOp>
class PoolingOnGpu final : public Kernel {
 public:
  PoolingOnGpu(TheOp op, const Signature& signature) : op_(std::move(op)), result_(signature.outputs[0]) {
    const auto& [batch, channels, rows, columns] = op_.window;
    const auto reach = [](const Slide& slide) { return slide.input + slide.taps + slide.stride; };
    const int width = full_width(result_.dtype);
    addressing_ = {fits_32_bits(signature) && fits_32_bits(std::max(reach(rows), reach(columns))),
                   has_whole_runs(channels, width, signature.inputs) &&
                       has_whole_runs(channels, width, signature.outputs)};
  }

  void run(const Launch& launch) const override {
    with_stored_real(result_.dtype, [&]<class Stored>(Stored) {
      addressing_.apply<run_width_of<Stored>>([&]<class Index, int width>(Addressing<Index, width>) {
        if (op_.pooling == Pooling::average) return queue<Stored, void, Index, width>(launch);
        op_.winner_type() == uint8 ? queue<Stored, std::uint8_t, Index, width>(launch)
                                   : queue<Stored, std::int32_t, Index, width>(launch);
      });
    });
  }

 private:
  template <class Stored, class Winner, class Index, int width>
  void queue(const Launch& launch) const {
    const Window& window = op_.window;
    const std::int64_t tasks = result_.shape.elements() / width;
    const Images<Index> images{static_cast<Index>(tasks), Axis<Index>(window.rows),
                               Axis<Index>(window.columns), Divisor<Index>(window.channels / width)};
    constexpr bool is_max = !std::is_void_v<Winner>;
    if constexpr (std::is_same_v<TheOp, Pool>) {
      launch_kernel(pool<Stored, Winner, Index, width>, grid_for(tasks), launch, images, launch.in<Stored>(0),
                    launch.out<Stored>(), is_max ? launch.out<Winner>(1) : nullptr);
    } else {
      launch_kernel(pool_gradient<Stored, Winner, Index, width>, grid_for(tasks), launch, images,
                    launch.in<Stored>(0), is_max ? launch.in<Winner>(1) : nullptr, launch.out<Stored>());
    }
  }

  TheOp op_;
  TensorSpec result_;
  AddressingChoice addressing_{};
};

const KernelFor<Pool, PoolingOnGpu<Pool>> pool_registration(DeviceType::cuda);
const KernelFor<PoolGradient, PoolingOnGpu<PoolGradient>> gradient_registration(DeviceType::cuda);

}  // namespace
}  // namespace tare::cuda
