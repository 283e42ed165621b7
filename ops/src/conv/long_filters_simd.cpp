// Gradients of 1-D convolutions with long filters, as used on audio. oneDNN computes both by unfolding the
// input (im2col). A sequence needs no unfolding, because with channels last each window is already
// contiguous.
#include "conv/cpu.h"
#include "matmul/panels.h"

namespace tare::HWY_NAMESPACE {
namespace {

/// Copies sequences of `size` floats, with zeros before and after each.
void copy_padded(const float* from, std::int64_t batch, std::int64_t before, std::int64_t size,
                 std::int64_t after, float* to) {
  parallel_for(batch, size, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      float* start = std::fill_n(to + i * (before + size + after), before, 0.0F);
      std::fill_n(std::copy_n(from + i * size, size, start), after, 0.0F);
    }
  });
}

/// dw[filter, j] is the sum over all windows of window[j] * dy[window, filter]. Threads divide up the range
/// of j.
class FilterGradient final : public Kernel {
 public:
  explicit FilterGradient(Convolution op)
      : op_(std::move(op)),
        slide_(op_.window.columns),
        width_(slide_.taps * op_.window.channels),
        sequence_size_((slide_.before + slide_.input + slide_.after) * op_.window.channels) {
    workspace_bytes =
        (width_ * op_.filters + (is_padded() ? op_.window.batch * sequence_size_ : 0)) * sizeof(float);
  }

  void run(const Launch& launch) const override {
    constexpr std::int64_t stretch = 128;  // The number of windows whose dy fits in the L1 cache.
    const std::int64_t batch = op_.window.batch, channels = op_.window.channels, filters = op_.filters;
    const Matrix<float> sums{static_cast<float*>(launch.workspace), filters};
    const auto* x = launch.in<float>(0);
    if (is_padded()) {
      copy_padded(x, batch, slide_.before * channels, slide_.input * channels, slide_.after * channels,
                  sums.at(width_, 0));
      x = sums.at(width_, 0);
    }
    parallel_for(width_, batch * slide_.output * filters / 8, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t row = 0; row < batch; ++row) {
        const Matrix<const float> windows{x + row * sequence_size_, 1, slide_.stride * channels};
        for (std::int64_t time = 0; time < slide_.output; time += stretch) {
          const float* dy = launch.in<float>(1) + (row * slide_.output + time) * filters;
          Panels<float>::in_place(dy, std::min(stretch, slide_.output - time), filters, filters)
              .multiply(
                  windows.from(first, time), last - first, sums.from(first, 0), row + time > 0,
                  Ahead(dy + std::min(stretch, slide_.output - time) * filters, 1, stretch * filters, 0));
        }
      }
      for (std::int64_t filter = 0; filter < filters; ++filter) {
        for (std::int64_t j = first; j < last; ++j)
          launch.out<float>()[filter * width_ + j] = *sums.at(j, filter);
      }
    });
  }

 private:
  bool is_padded() const { return slide_.before + slide_.after > 0; }

  Convolution op_;
  Slide slide_;
  std::int64_t width_, sequence_size_;
};

/// With a stride of 1, dx is a convolution of the padded dy with the flipped filters.
class InputGradient final : public Kernel {
 public:
  explicit InputGradient(Convolution op)
      : op_(std::move(op)),
        slide_(op_.window.columns),
        depth_(slide_.taps * op_.filters),
        sequence_size_((slide_.input + slide_.taps - 1) * op_.filters),
        matrix_size_(Panels<float>::size(depth_, op_.window.channels)) {
    workspace_bytes = (2 * matrix_size_ + op_.window.batch * sequence_size_) * sizeof(float);
  }

  void run(const Launch& launch) const override {
    const std::int64_t channels = op_.window.channels;
    const std::int64_t filters = op_.filters;
    auto* flipped = static_cast<float*>(launch.workspace);
    for (std::int64_t k = 0; k < depth_; ++k) {
      std::copy_n(launch.in<float>(1) + ((k % filters + 1) * slide_.taps - 1 - k / filters) * channels,
                  channels, flipped + k * channels);
    }
    const auto matrix = Panels<float>::packed(flipped + matrix_size_, depth_, channels);
    matrix.fill_in_parallel({flipped, channels});
    float* dy = flipped + 2 * matrix_size_;
    copy_padded(launch.in<float>(0), op_.window.batch, (slide_.taps - 1 - slide_.before) * filters,
                slide_.output * filters, (slide_.taps - 1 - slide_.after) * filters, dy);
    parallel_for(op_.window.batch * slide_.input, depth_ * channels / 8,
                 [&](std::int64_t first, std::int64_t last) {
                   while (first < last) {
                     const std::int64_t time = first % slide_.input,
                                        count = std::min(last - first, slide_.input - time);
                     matrix.multiply({dy + first / slide_.input * sequence_size_ + time * filters, filters},
                                     count, {launch.out<float>() + first * channels, channels}, false);
                     first += count;
                   }
                 });
  }

 private:
  Convolution op_;
  Slide slide_;
  std::int64_t depth_, sequence_size_, matrix_size_;
};

}  // namespace

std::unique_ptr<Kernel> long_filter_gradient(const Convolution& op) {
  constexpr std::int64_t most_direct_taps = 14;
  const auto& [batch, channels, rows, columns] = op.window;
  const bool is_sequence = rows.input == 1 && rows.taps == 1 && rows.before + rows.after == 0;
  if (!is_sequence || columns.taps <= most_direct_taps || columns.dilation > 1 || op.groups > 1)
    return nullptr;
  if (op.pass == Convolution::Pass::filter_gradient && op.filters % Pack<float>::size == 0)
    return std::make_unique<FilterGradient>(op);
  if (op.pass == Convolution::Pass::input_gradient && columns.stride == 1 && channels >= 16 &&
      std::max(columns.before, columns.after) < columns.taps)
    return std::make_unique<InputGradient>(op);
  return nullptr;
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(std::unique_ptr<Kernel>, long_filter_gradient, (const Convolution& op), (op))
}  // namespace tare
