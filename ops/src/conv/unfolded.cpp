// The windows of a chunk of
// output pixels are laid out as the rows of a matrix, and each pass is a matrix product with it. It takes any
// convolution, in little workspace.
#include "conv/cpu.h"

#include "common/cpu.h"
#include "matmul/gemm.h"

namespace tare {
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
    T *x, *w, *y, *windows;
  };

  void multiply(const Chunk& c, std::int64_t filters, const T* bias) const {
    const std::int64_t y_leading = op_.filters;
    if (op_.pass == Pass::input_gradient) {
      const Gemm problem{1, c.count, width_, filters, {false, y_leading}, {false, width_}};
      gemm(problem, {dtype, c.y, c.w, c.windows});
      // Windows overlap, so threads share out the channels.
      parallel_for(depth_, c.count * width_ / depth_, [&](std::int64_t first, std::int64_t last) {
        for_each_tap(c, 0, c.count, [&](T* pixel, const T* tap) {
          for (std::int64_t i = first; pixel != nullptr && i < last; ++i) pixel[i] += tap[i];
        });
      });
      return;
    }

    parallel_for(c.count, width_, [&](std::int64_t first, std::int64_t last) {
      for_each_tap(c, first, last, [&](const T* pixel, T* tap) {
        pixel != nullptr ? std::copy_n(pixel, depth_, tap) : std::fill_n(tap, depth_, T{});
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

  /// Calls `f(pixel, tap)` with each input pixel, null for padding, and its place in the matrix of windows.
  template <class F>
  void for_each_tap(const Chunk& c, std::int64_t first, std::int64_t last, F f) const {
    const auto& [batch, channels, rows, columns] = op_.window;
    T* tap = c.windows + first * width_;
    for (std::int64_t pixel = c.first + first; pixel < c.first + last; ++pixel) {
      const std::int64_t image = pixel / columns.output / rows.output;
      for (std::int64_t i = 0; i < rows.taps; ++i) {
        const std::int64_t row = rows.source(pixel / columns.output % rows.output, i);
        for (std::int64_t j = 0; j < columns.taps; ++j, tap += depth_) {
          const std::int64_t column = columns.source(pixel % columns.output, j);
          const bool inside = rows.inside(row) && columns.inside(column);
          f(inside ? c.x + ((image * rows.input + row) * columns.input + column) * channels : nullptr, tap);
        }
      }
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

}  // namespace tare
