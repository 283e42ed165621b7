// The Winograd convolution kernels. Each thread transforms a chunk of tiles, multiplies it and transforms it
// back, all within its cache.
#include "conv/winograd.h"

#include "conv/cpu.h"
#include "matmul/panels.h"

namespace tare::HWY_NAMESPACE::winograd {
namespace {

constexpr std::int64_t chunk = 8 * tile_rows;

/// The layout of a chunk, in which each tile has 16 rows, one for each point. A gap after each tile keeps the
/// rows of one point in different cache sets.
struct Chunk {
  explicit Chunk(std::int64_t channels) : row(padded<float>(channels)), tile(points * row + 16) {}
  Matrix<float> point(float* data, std::int64_t i) const { return {data + i * row, tile}; }

  std::int64_t row, tile;
};

/// Chooses what to prefetch during each point's product: two regions of the images, or the next point's
/// matrix if the 16 matrices overflow the cache.
struct Fetcher {
  Ahead& during(std::int64_t point) {
    if (size <= 64 * 128 + 16) return first.is_done() ? second : first;
    return first = Ahead(matrices + (point + 1) % points * size, 1, size, 0);
  }

  Ahead first, second;
  const float* matrices;
  std::int64_t size;
};

/// The forward pass or the input gradient, which is a convolution of dy with the flipped filters.
template <class Stored>
class Convolve final : public Kernel {
 public:
  explicit Convolve(const Convolution& op)
      : op_(op),
        is_forward_(op.pass == Convolution::Pass::forward),
        in_(images(!is_forward_)),
        out_(images(is_forward_)),
        inputs_(in_.channels),
        outputs_(out_.channels),
        point_size_(Panels<float>::size(in_.channels, out_.channels) + 16),
        tiles_(op.window.batch * out_.tiles_down * out_.tiles_across),
        tasks_(ceil_div(tiles_, chunk), chunk * in_.channels * out_.channels) {
    workspace_bytes =
        (points * point_size_ + tasks_.workers() * chunk * (inputs_.tile + outputs_.tile)) * sizeof(float);
  }

  void run(const Launch& launch) const override {
    auto* filters = static_cast<float*>(launch.workspace);
    parallel_for(ceil_div(out_.channels, Floats::size), points * in_.channels * Floats::size,
                 [&](std::int64_t first, std::int64_t last) {
                   for (std::int64_t pack = first; pack < last; ++pack)
                     transform_filters(launch.in<Stored>(1), pack * Floats::size, filters);
                 });
    Images<Stored> in = in_, out = out_;
    in.data = static_cast<Stored*>(launch.inputs[0]);
    out.data = launch.out<Stored>();
    const Stored* bias = launch.inputs.size() > 2 ? launch.in<Stored>(2) : nullptr;
    const std::int64_t tasks = tasks_.count();
    tasks_.run([&](std::int64_t worker, std::int64_t task) {
      float* inputs = filters + points * point_size_ + worker * chunk * (inputs_.tile + outputs_.tile);
      float* outputs = inputs + chunk * inputs_.tile;
      const std::int64_t first = tiles_ * task / tasks, count = tiles_ * (task + 1) / tasks - first;
      for (std::int64_t i = 0; i < count; ++i)
        in.read(of_inputs, first + i, in.channels, inputs + i * inputs_.tile, inputs_.row);
      Fetcher fetcher{out.ahead(first, count, 2),
                      task + 1 < tasks ? in.ahead(first + count, count, 4) : Ahead(), filters, point_size_};
      for (std::int64_t i = 0; i < points; ++i) {
        Ahead& ahead = fetcher.during(i);
        ahead =
            point(filters, i)
                .multiply(inputs_.point(inputs, i).view(), count, outputs_.point(outputs, i), false, ahead);
      }
      for (std::int64_t i = 0; i < count; ++i)
        out.write(first + i, outputs + i * outputs_.tile, outputs_.row, bias);
    });
  }

 private:
  Images<Stored> images(bool is_y) const {
    const auto& [batch, channels, rows, columns] = op_.window;
    const auto before = [&](const Slide& slide) {
      return is_y == is_forward_ ? 0 : is_y ? 2 - slide.before : slide.before;
    };
    const auto tiles = [&](const Slide& slide) {
      return ceil_div(is_forward_ ? slide.output : slide.input, 2);
    };
    return {nullptr,
            is_y ? rows.output : rows.input,
            is_y ? columns.output : columns.input,
            is_y ? op_.filters : channels,
            before(rows),
            before(columns),
            tiles(rows),
            tiles(columns)};
  }

  Panels<float> point(float* filters, std::int64_t i) const {
    return Panels<float>::packed(filters + i * point_size_, in_.channels, outputs_.row);
  }

  /// Transforms the filters for one pack of output channels, starting at `column`.
  [[gnu::flatten]] void transform_filters(const Stored* w, std::int64_t column, float* filters) const {
    constexpr std::int64_t size = Floats::size;
    const std::int64_t channels = op_.window.channels;
    for (std::int64_t first = 0; first < in_.channels; first += size) {
      const std::int64_t rows = std::min(size, in_.channels - first);
      alignas(64) float taps[9][size * size];
      for (std::int64_t tap = 0; tap < 9; ++tap) {
        const Matrix<const Stored> by_filter{w + (is_forward_ ? tap : 8 - tap) * channels, 9 * channels};
        arrange((is_forward_ ? by_filter.transposed() : by_filter).from(first, column), rows,
                std::min(size, out_.channels - column), taps[tap], size);
      }
      for (std::int64_t k = 0; k < rows; ++k) {
        float* to = point(filters, 0).at(first + k, column);
        transform(
            of_filter, [&](auto i, auto j) { return Floats::load(taps[3 * i + j] + k * size); },
            [&](auto i, auto j, Floats value) { value.store(to + (4 * i + j) * point_size_); });
      }
    }
  }

  Convolution op_;
  bool is_forward_;
  Images<Stored> in_, out_;
  Chunk inputs_, outputs_;
  std::int64_t point_size_, tiles_;
  Tasks tasks_;
};

/// Threads divide up the tiles, each with its own partial sums, as long as those sums stay small compared
/// with the images. Any further threads divide up the filters.
template <class Stored>
class FilterGradient final : public Kernel {
 public:
  explicit FilterGradient(const Convolution& op)
      : x_{nullptr,
           op.window.rows.input,
           op.window.columns.input,
           op.window.channels,
           op.window.rows.before,
           op.window.columns.before,
           ceil_div(op.window.rows.output, 2),
           ceil_div(op.window.columns.output, 2)},
        dy_{nullptr, op.window.rows.output, op.window.columns.output, op.filters, 0,
            0,       x_.tiles_down,         x_.tiles_across},
        tiles_(op.window.batch * x_.tiles_down * x_.tiles_across),
        shares_(shares_for(tiles_, std::min(x_.channels, dy_.channels))),
        slice_(padded<float>(ceil_div(dy_.channels, std::max<std::int64_t>(thread_count() / shares_, 1)))),
        slices_(ceil_div(dy_.channels, slice_)),
        inputs_(x_.channels),
        outputs_(slice_),
        point_size_(slice_ * inputs_.row + 16),
        task_size_(points * point_size_),
        chunk_size_(chunk * (inputs_.tile + outputs_.tile)),
        tasks_(shares_ * slices_, tiles_ / shares_ * point_size_) {
    workspace_bytes = (tasks_.count() * task_size_ + tasks_.workers() * chunk_size_) * sizeof(float);
  }

  void run(const Launch& launch) const override {
    auto* workspace = static_cast<float*>(launch.workspace);
    tasks_.run([&](std::int64_t worker, std::int64_t task) {
      sum_tiles(launch, task, workspace + task * task_size_,
                workspace + tasks_.count() * task_size_ + worker * chunk_size_);
    });
    parallel_for(dy_.channels, shares_ * points * x_.channels, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t filter = first; filter < last; ++filter) {
        put_filter(workspace + filter / slice_ * shares_ * task_size_ + filter % slice_ * inputs_.row,
                   launch.out<Stored>() + filter * 9 * x_.channels);
      }
    });
  }

 private:
  /// Returns how many parts to divide the tiles into. With plenty of tiles each thread gets several parts, so
  /// that a fast thread can take work from a slow one.
  static std::int64_t shares_for(std::int64_t tiles, std::int64_t channels) {
    const std::int64_t threads = thread_count(), affordable = tiles / (4 * channels);
    return affordable < threads ? std::max<std::int64_t>(affordable, 1)
                                : threads * std::clamp<std::int64_t>(affordable / (2 * threads), 1, 4);
  }

  void sum_tiles(const Launch& launch, std::int64_t task, float* sums, float* inputs) const {
    const std::int64_t share = task % shares_, first_filter = task / shares_ * slice_;
    const std::int64_t filters = std::min(slice_, dy_.channels - first_filter);
    Images<Stored> x = x_, dy = dy_;
    x.data = static_cast<Stored*>(launch.inputs[0]);
    dy.data = static_cast<Stored*>(launch.inputs[1]) + first_filter;
    float* outputs = inputs + chunk * inputs_.tile;
    const std::int64_t begin = tiles_ * share / shares_, end = tiles_ * (share + 1) / shares_;
    for (std::int64_t first = begin; first < end; first += chunk) {
      const std::int64_t count = std::min(chunk, end - first);
      for (std::int64_t i = 0; i < count; ++i) {
        x.read(of_inputs, first + i, x.channels, inputs + i * inputs_.tile, inputs_.row);
        dy.read(of_outputs, first + i, filters, outputs + i * outputs_.tile, outputs_.row);
      }
      const bool is_last = first + count == end;
      Fetcher fetcher{is_last ? Ahead() : x.ahead(first + count, count, 4),
                      is_last ? Ahead() : dy.ahead(first + count, count, 2), sums, point_size_};
      for (std::int64_t i = 0; i < points; ++i) {
        Ahead& ahead = fetcher.during(i);
        ahead = Panels<float>::in_place(inputs + i * inputs_.row, count, inputs_.row, inputs_.tile)
                    .multiply(outputs_.point(outputs, i).transposed().view(), filters,
                              {sums + i * point_size_, inputs_.row}, first > begin, ahead);
      }
    }
  }

  [[gnu::flatten]] void put_filter(const float* sums, Stored* dw) const {
    for_packs<float>(0, x_.channels, [&](std::int64_t c, std::int64_t lanes) {
      const auto total = [&](auto i, auto j) {
        Floats sum = 0;
        for (std::int64_t share = 0; share < shares_; ++share)
          sum = sum + Floats::load(sums + share * task_size_ + (4 * i + j) * point_size_ + c);
        return sum;
      };
      transform(to_filter, total, [&](auto i, auto j, Floats value) {
        value.store(dw + (3 * i + j) * x_.channels + c, lanes);
      });
    });
  }

  Images<Stored> x_, dy_;
  std::int64_t tiles_, shares_, slice_, slices_;
  Chunk inputs_, outputs_;
  std::int64_t point_size_, task_size_, chunk_size_;
  Tasks tasks_;
};

template <class Stored>
std::unique_ptr<Kernel> kernel_for(const Convolution& op) {
  if (op.pass == Convolution::Pass::filter_gradient) return std::make_unique<FilterGradient<Stored>>(op);
  return std::make_unique<Convolve<Stored>>(op);
}

}  // namespace
}  // namespace tare::HWY_NAMESPACE::winograd

namespace tare::HWY_NAMESPACE {
std::unique_ptr<Kernel> winograd_convolution(const Convolution& op, DType dtype) {
  if (dtype == bfloat16) return winograd::kernel_for<BFloat16>(op);
  return dtype == float16 ? winograd::kernel_for<Float16>(op) : winograd::kernel_for<float>(op);
}
}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(std::unique_ptr<Kernel>, winograd_convolution, (const Convolution& op, DType dtype),
                   (op, dtype))
}  // namespace tare
