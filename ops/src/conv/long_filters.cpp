// For a filter of many taps, as over audio, oneDNN finds both gradients by unfolding. Along a sequence that
// is needless: with channels last, each window already lies in one piece of memory.
#include "conv/cpu.h"
#include "matmul/panels.h"
#include "memory/heap.h"

namespace tare {
namespace {

using Pack = fn::Pack<float>;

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

/// dw[filter, j] is the sum over all windows of dy[window, filter] * window[j]. It goes a tile at a time.
class FilterGradient final : public Kernel {
 public:
  static constexpr std::int64_t tile_filters = 2 * Pack::size;

  explicit FilterGradient(Convolution op)
      : op_(std::move(op)),
        slide_(op_.window.columns),
        width_(slide_.taps * op_.window.channels),
        tiles_(ceil_div(width_, tile_width) * (op_.filters / tile_filters)),
        sequence_size_((slide_.before + slide_.input + slide_.after) * op_.window.channels) {
    workspace_bytes =
        tiles_ * sizeof(Tile) + (is_padded() ? op_.window.batch * sequence_size_ * sizeof(float) : 0);
  }

  void run(const Launch& launch) const override {
    const std::int64_t batch = op_.window.batch;
    const std::int64_t channels = op_.window.channels;
    auto* tiles = static_cast<Tile*>(launch.workspace);
    const auto* x = launch.in<float>(0);
    if (is_padded()) {
      auto* padded = reinterpret_cast<float*>(tiles + tiles_);
      copy_padded(x, batch, slide_.before * channels, slide_.input * channels, slide_.after * channels,
                  padded);
      x = padded;
    }
    parallel_for(tiles_, batch * slide_.output * tile_width, [&](std::int64_t first, std::int64_t last) {
      std::fill(tiles + first, tiles + last, Tile{});
      for (std::int64_t row = 0; row < batch; ++row) {
        for (std::int64_t time = 0; time < slide_.output; time += stretch) {
          const float* windows = x + row * sequence_size_ + time * slide_.stride * channels;
          const float* dy = launch.in<float>(1) + (row * slide_.output + time) * op_.filters;
          for (std::int64_t i = first; i < last; ++i)
            add_to(tiles[i], windows + first_j(i), dy + first_filter(i),
                   std::min(stretch, slide_.output - time));
        }
      }
    });
    for (std::int64_t i = 0; i < tiles_; ++i) {
      for (std::int64_t filter = 0; filter < tile_filters; ++filter) {
        float* dw = launch.out<float>() + (first_filter(i) + filter) * width_ + first_j(i);
        for (int j = 0; j < tile_width; ++j)
          dw[j] = tiles[i].sums[j][filter / Pack::size][filter % Pack::size];
      }
    }
  }

 private:
  static constexpr int tile_width = 6;
  static constexpr std::int64_t stretch = 128;  // Windows whose dy stays in the first cache.
  struct Tile {
    Pack::Lanes sums[tile_width][2];
  };

  bool is_padded() const { return slide_.before + slide_.after > 0; }
  /// The last tile of a filter overlaps the one before it.
  std::int64_t first_j(std::int64_t tile) const {
    return std::min(tile % ceil_div(width_, tile_width) * tile_width, width_ - tile_width);
  }
  std::int64_t first_filter(std::int64_t tile) const {
    return tile / ceil_div(width_, tile_width) * tile_filters;
  }

  void add_to(Tile& tile, const float* window, const float* dy, std::int64_t count) const {
    Pack::Lanes left[tile_width] = {}, right[tile_width] = {};
    for (; count > 0; --count, window += slide_.stride * op_.window.channels, dy += op_.filters) {
      const auto a = Pack::load(dy).lanes;
      const auto b = Pack::load(dy + Pack::size).lanes;
#pragma GCC unroll 6
      for (int j = 0; j < tile_width; ++j) {
        left[j] += window[j] * a;
        right[j] += window[j] * b;
      }
    }
#pragma GCC unroll 6
    for (int j = 0; j < tile_width; ++j) {
      tile.sums[j][0] += left[j];
      tile.sums[j][1] += right[j];
    }
  }

  Convolution op_;
  Slide slide_;
  std::int64_t width_, tiles_, sequence_size_;
};

/// With a stride of 1, dx is a convolution of the padded dy with the filters turned round.
class InputGradient final : public Kernel {
 public:
  explicit InputGradient(Convolution op)
      : op_(std::move(op)),
        slide_(op_.window.columns),
        depth_(slide_.taps * op_.filters),
        sequence_size_((slide_.input + slide_.taps - 1) * op_.filters),
        matrix_size_(round_up(Panels<float>::bytes(depth_, op_.window.channels)) / sizeof(float)) {
    workspace_bytes = (2 * matrix_size_ + op_.window.batch * sequence_size_) * sizeof(float);
  }

  void run(const Launch& launch) const override {
    const std::int64_t channels = op_.window.channels;
    const std::int64_t filters = op_.filters;
    auto* turned = static_cast<float*>(launch.workspace);
    for (std::int64_t k = 0; k < depth_; ++k) {
      std::copy_n(launch.in<float>(1) + ((k % filters + 1) * slide_.taps - 1 - k / filters) * channels,
                  channels, turned + k * channels);
    }
    const Panels<float> matrix(turned, depth_, channels, channels, 1, turned + matrix_size_);
    float* dy = turned + 2 * matrix_size_;
    copy_padded(launch.in<float>(0), op_.window.batch, (slide_.taps - 1 - slide_.before) * filters,
                slide_.output * filters, (slide_.taps - 1 - slide_.after) * filters, dy);
    parallel_for(
        op_.window.batch * slide_.input, depth_ * channels / 8, [&](std::int64_t first, std::int64_t last) {
          std::array<Panels<float>::Row, 96> rows{};
          while (first < last) {
            std::size_t count = 0;
            for (; count < rows.size() && first < last; ++first) {
              rows[count++] = {dy + first / slide_.input * sequence_size_ + first % slide_.input * filters,
                               launch.out<float>() + first * channels};
            }
            matrix.multiply({rows.data(), count}, false);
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
  if (op.pass == Convolution::Pass::filter_gradient && op.filters % FilterGradient::tile_filters == 0)
    return std::make_unique<FilterGradient>(op);
  if (op.pass == Convolution::Pass::input_gradient && columns.stride == 1 && channels >= 16 &&
      std::max(columns.before, columns.after) < columns.taps)
    return std::make_unique<InputGradient>(op);
  return nullptr;
}

}  // namespace tare
