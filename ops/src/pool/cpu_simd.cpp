// The CPU kernels for pooling. Threads divide up the output rows, so even one image keeps them all busy.
// Channels fill the SIMD lanes.
#include "common/cpu.h"

#include <limits>

#include "pool/op.h"
#include "simd/target.h"

namespace tare::HWY_NAMESPACE {
namespace {

constexpr std::int64_t channel_block = 32;

/// Calls `f(first, count)` for blocks of channels. `count` is a compile-time constant for all full blocks, so
/// the loops in `f` compile to straight vector code with their accumulators in registers.
template <class F>
[[gnu::always_inline]] inline void for_channel_blocks(std::int64_t channels, F f) {
  std::int64_t first = 0;
  for (; first + channel_block <= channels; first += channel_block) {
    f(first, std::integral_constant<std::int64_t, channel_block>());
  }
  if (first < channels) f(first, channels - first);
}

/// Calls `f(offset, tap)` for each input pixel under the window of one output pixel.
template <class F>
[[gnu::always_inline]] inline void for_each_tap(const Window& w, std::int64_t row, std::int64_t column, F f) {
  for (std::int64_t i = w.rows.first_tap(row); i < w.rows.last_tap(row); ++i) {
    for (std::int64_t j = w.columns.first_tap(column); j < w.columns.last_tap(column); ++j) {
      f((w.rows.source(row, i) * w.columns.input + w.columns.source(column, j)) * w.channels,
        i * w.columns.taps + j);
    }
  }
}

template <class T, class Winner>
void max_of_row(const Window w, const T* __restrict image, std::int64_t row, T* __restrict y,
                Winner* __restrict winners) {
  for (std::int64_t column = 0; column < w.columns.output; ++column, y += w.channels, winners += w.channels) {
    const auto first_tap =
        static_cast<std::int32_t>(w.rows.first_tap(row) * w.columns.taps + w.columns.first_tap(column));
    for_channel_blocks(w.channels, [&](std::int64_t first, auto count) {
      T best[channel_block];
      std::int32_t winner[channel_block];
      std::fill_n(best, channel_block, -std::numeric_limits<T>::infinity());
      std::fill_n(winner, channel_block, first_tap);
      for_each_tap(w, row, column, [&](std::int64_t offset, std::int64_t tap) {
        for (std::int64_t c = 0; c < count; ++c) {
          const T value = image[offset + first + c];
          const bool wins = (value > best[c]) | (value != value);
          best[c] = wins ? value : best[c];
          winner[c] = wins ? static_cast<std::int32_t>(tap) : winner[c];
        }
      });
      for (std::int64_t c = 0; c < count; ++c) y[first + c] = best[c];
      for (std::int64_t c = 0; c < count; ++c) winners[first + c] = static_cast<Winner>(winner[c]);
    });
  }
}

template <class T>
void average_of_row(const Window w, const T* __restrict image, std::int64_t row, T* __restrict y) {
  for (std::int64_t column = 0; column < w.columns.output; ++column, y += w.channels) {
    const auto taps = static_cast<T>(w.rows.real_taps(row) * w.columns.real_taps(column));
    for_channel_blocks(w.channels, [&](std::int64_t first, auto count) {
      T total[channel_block] = {};
      for_each_tap(w, row, column, [&](std::int64_t offset, std::int64_t /*tap*/) {
        for (std::int64_t c = 0; c < count; ++c) total[c] += image[offset + first + c];
      });
      for (std::int64_t c = 0; c < count; ++c) y[first + c] = total[c] / taps;
    });
  }
}

/// Computes one row of dx from every window that read it. `winners` is null for average pooling.
template <class T, class Winner>
void gradient_of_row(const Window w, const T* __restrict dy, const Winner* __restrict winners,
                     std::int64_t source, T* __restrict dx) {
  std::fill_n(dx, w.columns.input * w.channels, T{});
  for (std::int64_t row = w.rows.first_reader(source); row < w.rows.last_reader(source); ++row) {
    const std::int64_t i = source - w.rows.source(row, 0);
    for (std::int64_t column = 0; column < w.columns.output; ++column) {
      const std::int64_t from = (row * w.columns.output + column) * w.channels;
      const auto taps = static_cast<T>(w.rows.real_taps(row) * w.columns.real_taps(column));
      for (std::int64_t j = w.columns.first_tap(column); j < w.columns.last_tap(column); ++j) {
        T* to = dx + w.columns.source(column, j) * w.channels;
        const auto tap = static_cast<Winner>(i * w.columns.taps + j);
        if (winners == nullptr) {
          for (std::int64_t c = 0; c < w.channels; ++c) to[c] += dy[from + c] / taps;
          continue;
        }
        for (std::int64_t c = 0; c < w.channels; ++c) {
          const T gradient = dy[from + c];
          to[c] += winners[from + c] == tap ? gradient : T{};
        }
      }
    }
  }
}

class PoolOnCpu final : public Kernel {
 public:
  PoolOnCpu(Pool op, const Signature& signature) : op_(std::move(op)), dtype_(signature.inputs[0].dtype) {}

  void run(const Launch& launch) const override {
    const Window& w = op_.window;
    const std::int64_t row_size = w.columns.output * w.channels;
    op_.with_types(dtype_, [&]<class T, class Winner>(T, Winner) {
      parallel_for(w.batch * w.rows.output, row_size * w.rows.taps * w.columns.taps,
                   [&](std::int64_t first, std::int64_t last) {
                     for (std::int64_t row = first; row < last; ++row) {
                       const T* image = launch.in<T>(0) +
                                        row / w.rows.output * w.rows.input * w.columns.input * w.channels;
                       T* y = launch.out<T>() + row * row_size;
                       if (op_.pooling == Pooling::max) {
                         max_of_row(w, image, row % w.rows.output, y, launch.out<Winner>(1) + row * row_size);
                       } else {
                         average_of_row(w, image, row % w.rows.output, y);
                       }
                     }
                   });
    });
  }

 private:
  Pool op_;
  DType dtype_;
};

class PoolGradientOnCpu final : public Kernel {
 public:
  PoolGradientOnCpu(PoolGradient op, const Signature& signature)
      : op_(std::move(op)), dtype_(signature.inputs[0].dtype) {}

  void run(const Launch& launch) const override {
    const Window& w = op_.window;
    const std::int64_t row_size = w.columns.input * w.channels;
    op_.with_types(dtype_, [&]<class T, class Winner>(T, Winner) {
      parallel_for(w.batch * w.rows.input, row_size, [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t row = first; row < last; ++row) {
          const std::int64_t image = row / w.rows.input * w.rows.output * w.columns.output * w.channels;
          const Winner* winners = op_.pooling == Pooling::max ? launch.in<Winner>(1) + image : nullptr;
          gradient_of_row(w, launch.in<T>(0) + image, winners, row % w.rows.input,
                          launch.out<T>() + row * row_size);
        }
      });
    });
  }

 private:
  PoolGradient op_;
  DType dtype_;
};

}  // namespace

std::unique_ptr<Kernel> cpu_pool(const Op& op, const Signature& signature) {
  return std::make_unique<PoolOnCpu>(static_cast<const Pool&>(op), signature);
}

std::unique_ptr<Kernel> cpu_pool_gradient(const Op& op, const Signature& signature) {
  return std::make_unique<PoolGradientOnCpu>(static_cast<const PoolGradient&>(op), signature);
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_KERNEL(Pool, cpu_pool, {.widen = Widen::halves})
TARE_SIMD_KERNEL(PoolGradient, cpu_pool_gradient, {.widen = Widen::halves})
}  // namespace tare
