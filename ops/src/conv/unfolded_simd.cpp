// Convolution by unfolding (im2col). The windows of a chunk of output pixels become the rows of a matrix, and
// each pass is a product with that matrix. This handles any convolution, and needs little workspace.
#include "conv/cpu.h"

#include "common/cpu.h"
#include "matmul/gemm.h"
#include "simd/pack.h"

namespace tare::HWY_NAMESPACE {
namespace {

template <class T>
class UnfoldedConvolution final : public Kernel {
  using Pass = Convolution::Pass;

 public:
  explicit UnfoldedConvolution(Convolution op)
      : op_(std::move(op)),
        depth_(op_.window.channels / op_.groups),
        width_(op_.window.rows.taps * op_.window.columns.taps * depth_),
        pixels_(op_.window.output_shape(1).elements()),
        chunk_(std::min(pixels_, std::max<std::int64_t>(chunk_elements / width_, 256))) {
    workspace_bytes = chunk_ * width_ * sizeof(T);
  }

  void run(const Launch& launch) const override {
    const auto tensors = op_.roles(launch);
    auto* x = static_cast<T*>(tensors.x);
    const std::int64_t filters = op_.filters / op_.groups;
    if (op_.pass == Pass::input_gradient) std::fill_n(x, op_.window.input_shape().elements(), T{});

    for (std::int64_t first = 0; first < pixels_; first += chunk_) {
      const std::int64_t count = std::min(chunk_, pixels_ - first);
      for (std::int64_t group = 0; group < op_.groups; ++group) {
        const Chunk chunk{first,
                          count,
                          x + group * depth_,
                          x + op_.window.input_shape().elements(),
                          static_cast<T*>(tensors.w) + group * filters * width_,
                          static_cast<T*>(tensors.y) + first * op_.filters + group * filters,
                          static_cast<T*>(launch.workspace)};
        const T* bias = launch.inputs.size() > 2 ? launch.in<T>(2) + group * filters : nullptr;
        multiply(chunk, filters, bias);
      }
    }
  }

 private:
  static constexpr DType dtype = sizeof(T) == 4 ? float32 : float64;
  static constexpr std::int64_t chunk_elements = 1 << 17;

  /// Output pixels `first` to `first + count`, for one group.
  struct Chunk {
    std::int64_t first, count;
    T *x, *x_end, *w, *y, *windows;
  };

  void multiply(const Chunk& c, std::int64_t filters, const T* bias) const {
    const std::int64_t y_leading = op_.filters;
    if (op_.pass == Pass::input_gradient) {
      const Gemm problem{1, c.count, width_, filters, {false, y_leading}, {false, width_}};
      gemm(problem, {dtype, c.y, c.w, c.windows});
      // Windows overlap, so threads divide up the channels instead of the pixels.
      parallel_for(depth_, c.count * width_ / depth_, [&](std::int64_t first, std::int64_t last) {
        for_each_run(c, 0, c.count, [&](T* pixel, const T* tap, std::int64_t length) {
          for (std::int64_t start = 0; pixel != nullptr && start < length; start += depth_) {
            for (std::int64_t i = start + first; i < start + last; ++i) pixel[i] += tap[i];
          }
        });
      });
      return;
    }

    parallel_for(c.count, width_, [&](std::int64_t first, std::int64_t last) {
      const T* windows_end = c.windows + last * width_;
      for_each_run(c, first, last, [&](const T* pixel, T* tap, std::int64_t length) {
        // Copying a whole pack is much faster, and the next run overwrites the excess.
        constexpr std::int64_t size = Pack<T>::size;
        if (pixel != nullptr && length <= size && windows_end - tap >= size && c.x_end - pixel >= size)
          return Pack<T>::load(pixel).store(tap);
        pixel != nullptr ? copy_run(pixel, length, tap) : static_cast<void>(std::fill_n(tap, length, T{}));
      });
    });
    if (op_.pass == Pass::filter_gradient) {
      const Gemm problem{1,
                         filters,
                         width_,
                         c.count,
                         {true, y_leading},
                         {false, width_},
                         width_,
                         static_cast<Accumulate>(c.first > 0)};
      return gemm(problem, {dtype, c.y, c.windows, c.w});
    }
    for (std::int64_t i = 0; bias != nullptr && i < c.count; ++i)
      std::copy_n(bias, filters, c.y + i * y_leading);
    const Gemm problem{1,
                       c.count,
                       filters,
                       width_,
                       {false, width_},
                       {true, width_},
                       y_leading,
                       static_cast<Accumulate>(bias != nullptr)};
    gemm(problem, {dtype, c.windows, c.w, c.y});
  }

  /// Calls `f(pixel, tap, length)` for each contiguous run of input elements. `pixel` points to the run, or
  /// is null for padding, and `tap` is its place in the matrix of windows.
  template <class F>
  void for_each_run(const Chunk& c, std::int64_t first, std::int64_t last, F f) const {
    const auto [batch, channels, rows, columns] = op_.window;
    const std::int64_t depth = depth_, line = (c.first + first) / columns.output;
    std::int64_t image = line / rows.output, y = line % rows.output, x = (c.first + first) % columns.output;
    for (T *tap = c.windows + first * width_, *end = c.windows + last * width_; tap != end;) {
      const bool is_together =
          depth == channels && columns.dilation == 1 && columns.real_taps(x) == columns.taps;
      const std::int64_t taps = is_together ? columns.taps : 1;
      for (std::int64_t i = 0; i < rows.taps; ++i) {
        const std::int64_t row = rows.source(y, i);
        for (std::int64_t j = 0; j < columns.taps; j += taps, tap += taps * depth) {
          const std::int64_t column = columns.source(x, j);
          const bool inside = rows.inside(row) && columns.inside(column);
          f(inside ? c.x + ((image * rows.input + row) * columns.input + column) * channels : nullptr, tap,
            taps * depth);
        }
      }
      if (++x == columns.output) x = 0, ++y;
      if (y == rows.output) y = 0, ++image;
    }
  }

  Convolution op_;
  std::int64_t depth_;  // Channels in a group.
  std::int64_t width_;  // Elements in a window.
  std::int64_t pixels_, chunk_;
};

}  // namespace

std::unique_ptr<Kernel> unfolded_convolution(const Convolution& op, DType dtype) {
  if (dtype == float64) return std::make_unique<UnfoldedConvolution<double>>(op);
  return std::make_unique<UnfoldedConvolution<float>>(op);
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(std::unique_ptr<Kernel>, unfolded_convolution, (const Convolution& op, DType dtype),
                   (op, dtype))
}  // namespace tare
