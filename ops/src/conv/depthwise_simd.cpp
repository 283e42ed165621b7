// Depthwise convolution, which has one filter for each channel. Channels fill the SIMD lanes, and each weight
// is loaded once for up to eight pixels of a row.
//
// All three passes loop over the pixels of one tensor, called the grid. Each filter tap links a grid pixel to
// a pixel of the other tensor, called the source. The grid is x for the input gradient, and otherwise y.
#include "conv/cpu.h"
#include "matmul/panels.h"

namespace tare::HWY_NAMESPACE {
namespace {

struct TapLink {
  std::int64_t tap, source;
};

/// Returns the taps that apply at a grid position along one axis, each with the source position that it
/// reads.
std::vector<TapLink> links_of(const Slide& slide, std::int64_t position, bool is_backward) {
  std::vector<TapLink> links;
  for (std::int64_t tap = 0; tap < slide.taps; ++tap) {
    const std::int64_t moved = position - slide.source(0, tap);
    if (!is_backward && slide.inside(slide.source(position, tap)))
      links.push_back({tap, slide.source(position, tap)});
    if (is_backward && moved >= 0 && moved % slide.stride == 0 && moved / slide.stride < slide.output)
      links.push_back({tap, moved / slide.stride});
  }
  return links;
}

template <class Stored>
class Depthwise final : public Kernel {
  using Floats = Pack<float>;
  using Pass = Convolution::Pass;

 public:
  explicit Depthwise(const Convolution& op)
      : op_(op),
        is_backward_(op.pass == Pass::input_gradient),
        channels_(op.window.channels),
        stride_(padded<float>(channels_)),
        taps_(op.window.rows.taps * op.window.columns.taps),
        grid_step_(is_backward_ ? op.window.columns.stride : 1),
        source_step_(is_backward_ ? 1 : op.window.columns.stride),
        all_rows_(op.window.batch * grid(op.window.rows)),
        tasks_(tasks_for(all_rows_, grid(op.window.columns) * channels_ * taps_ / 2)) {
    for (std::int64_t row = 0; row < grid(op.window.rows); ++row)
      rows_.push_back(links_of(op.window.rows, row, is_backward_));
    for (std::int64_t phase = 0; phase < grid_step_; ++phase) {
      for (std::int64_t column = phase; column < grid(op.window.columns); column += grid_step_)
        add_to_runs(column);
    }
    workspace_bytes =
        (op.pass == Pass::filter_gradient ? tasks_.count() : 1) * taps_ * stride_ * sizeof(float);
  }

  void run(const Launch& launch) const override {
    const auto [x, w, y] = op_.roles(launch);
    auto* weights = static_cast<float*>(launch.workspace);  // [taps, channels]
    if (op_.pass == Pass::filter_gradient) {
      std::fill_n(weights, workspace_bytes / sizeof(float), 0.0F);
    } else {
      arrange(Matrix<const Stored>{static_cast<Stored*>(w), 1, taps_}, taps_, channels_, weights, stride_);
    }
    tasks_.run([&](std::int64_t /*worker*/, std::int64_t task) {
      const Operands operands{static_cast<Stored*>(is_backward_ ? x : y),
                              static_cast<Stored*>(is_backward_ ? y : x),
                              weights + (op_.pass == Pass::filter_gradient ? task * taps_ * stride_ : 0),
                              launch.inputs.size() > 2 ? launch.in<Stored>(2) : nullptr};
      for (std::int64_t row = all_rows_ * task / tasks_.count();
           row < all_rows_ * (task + 1) / tasks_.count(); ++row)
        run_row(operands, row);
    });
    if (op_.pass == Pass::filter_gradient) add_parts(weights, static_cast<Stored*>(w));
  }

 private:
  /// Grid columns, `grid_step_` apart, that use the same taps. `links` belongs to the first of those columns.
  struct Run {
    std::int64_t first, count;
    std::vector<TapLink> links;
  };
  struct Operands {
    Stored* grid;
    const Stored* source;
    float* weights;
    const Stored* bias;
  };

  /// The next row's memory, to prefetch. The hardware cannot predict it, because the loops jump from pixel to
  /// pixel.
  struct Upcoming {
    Ahead grid, source;
  };

  /// Limits the number of tasks, because each task of a filter gradient needs its own partial sums.
  static Tasks tasks_for(std::int64_t rows, std::int64_t cost) {
    const std::int64_t threads = thread_count();
    const std::int64_t count =
        std::min(rows, std::clamp(rows * cost / (8 * parallel_threshold), threads, 16 * threads));
    return {count, rows * cost / count};
  }

  std::int64_t grid(const Slide& slide) const { return is_backward_ ? slide.input : slide.output; }
  std::int64_t other(const Slide& slide) const { return is_backward_ ? slide.output : slide.input; }

  void add_to_runs(std::int64_t column) {
    std::vector<TapLink> links = links_of(op_.window.columns, column, is_backward_);
    if (column >= grid_step_ &&
        std::ranges::equal(links, runs_.back().links, {}, &TapLink::tap, &TapLink::tap)) {
      ++runs_.back().count;
    } else {
      runs_.push_back({column, 1, std::move(links)});
    }
  }

  Upcoming upcoming(const Operands& all, std::int64_t row) const {
    const auto& [batch, channels, rows, columns] = op_.window;
    if (row == batch * grid(rows)) return {};
    Upcoming next{{all.grid + row * grid(columns) * channels, 1, grid(columns) * channels, 0}, {}};
    const std::vector<TapLink>& links = rows_[row % grid(rows)];
    if (links.empty()) return next;
    const std::int64_t last = std::max(links.front().source, links.back().source);
    const std::int64_t first = std::max<std::int64_t>(last + 1 - (is_backward_ ? 1 : rows.stride), 0);
    const std::int64_t size = other(columns) * channels;
    next.source = {all.source + (row / grid(rows) * other(rows) + first) * size, 1, (last + 1 - first) * size,
                   0};
    return next;
  }

  /// Computes one row of the grid. Rows are numbered across the whole batch.
  void run_row(const Operands& all, std::int64_t row) const {
    const auto& [batch, channels, rows, columns] = op_.window;
    Upcoming next = upcoming(all, row + 1);
    for (const Run& run : runs_) {
      TapLink offsets[most_depthwise_taps];  // Both members are offsets in elements.
      std::size_t count = 0;
      for (const TapLink& down : rows_[row % grid(rows)]) {
        for (const TapLink& across : run.links) {
          offsets[count++] = {(down.tap * columns.taps + across.tap) * stride_,
                              (down.source * other(columns) + across.source) * channels};
        }
      }
      Operands own = all;
      own.grid += (row * grid(columns) + run.first) * channels;
      const std::int64_t image = row / grid(rows) * other(rows) * other(columns) * channels;
      std::int64_t done = 0;
      const auto take = [&]<int pixels>() {
        for (; done + pixels <= run.count; done += pixels)
          run_pixels<pixels>(own, done * grid_step_ * channels, image + done * source_step_ * channels,
                             {offsets, count}, next);
      };
      take.template operator()<8>();
      take.template operator()<4>();
      take.template operator()<2>();
      take.template operator()<1>();
    }
  }

  template <int pixels>
  [[gnu::noinline]] void run_pixels(const Operands& at, std::int64_t in_grid, std::int64_t in_source,
                                    std::span<const TapLink> links, Upcoming& upcoming) const {
    Upcoming next = upcoming;  // A local copy stays in registers.
    const std::int64_t grid_step = grid_step_ * channels_, step = source_step_ * channels_;
    const bool sums_filters = op_.pass == Pass::filter_gradient;
    const auto run_lanes = [&](std::int64_t c, std::int64_t lanes) __attribute__((always_inline)) {
      next.grid.fetch_lines(pixels);
      next.source.fetch_lines(pixels * source_step_ * source_step_);
      Stored* own = at.grid + in_grid + c;
      Floats values[pixels];
      if (sums_filters) {
#pragma GCC unroll 8
        for (int i = 0; i < pixels; ++i) values[i] = Floats::load(own + i * grid_step, lanes);
        for (const auto& [tap, offset] : links) {
          const Stored* source = at.source + (in_source + offset + c);
          Floats sum = 0;
#pragma GCC unroll 8
          for (int i = 0; i < pixels; ++i) sum.add_product(values[i], Floats::load(source + i * step, lanes));
          (Floats::load(at.weights + tap + c) + sum).store(at.weights + tap + c);
        }
        return;
      }
      const Floats bias = at.bias != nullptr ? Floats::load(at.bias + c, lanes) : 0;
#pragma GCC unroll 8
      for (int i = 0; i < pixels; ++i) values[i] = bias;
      for (const auto& [tap, offset] : links) {
        const Stored* source = at.source + (in_source + offset + c);
        const Floats weight = Floats::load(at.weights + tap + c);
#pragma GCC unroll 8
        for (int i = 0; i < pixels; ++i)
          values[i].add_product(weight, Floats::load(source + i * step, lanes));
      }
#pragma GCC unroll 8
      for (int i = 0; i < pixels; ++i) values[i].store(own + i * grid_step, lanes);
    };
    std::int64_t c = 0;
    for (; c + Floats::size <= channels_; c += Floats::size) run_lanes(c, Floats::size);
    if (c < channels_) run_lanes(c, channels_ - c);
    upcoming = next;
  }

  void add_parts(float* parts, Stored* dw) const {
    const std::int64_t size = taps_ * stride_;
    for (std::int64_t part = 1; part < tasks_.count(); ++part) {
      for (std::int64_t i = 0; i < size; ++i) parts[i] += parts[part * size + i];
    }
    for (std::int64_t c = 0; c < channels_; ++c) {
      for (std::int64_t tap = 0; tap < taps_; ++tap) dw[c * taps_ + tap] = Stored(parts[tap * stride_ + c]);
    }
  }

  Convolution op_;
  bool is_backward_;
  std::int64_t channels_, stride_, taps_;
  std::int64_t grid_step_, source_step_;  // The distances between neighbouring pixels of a run.
  std::int64_t all_rows_;
  Tasks tasks_;
  std::vector<std::vector<TapLink>> rows_;
  std::vector<Run> runs_;
};

}  // namespace

std::unique_ptr<Kernel> depthwise_convolution(const Convolution& op, DType dtype) {
  if (dtype == bfloat16) return std::make_unique<Depthwise<BFloat16>>(op);
  if (dtype == float16) return std::make_unique<Depthwise<Float16>>(op);
  return std::make_unique<Depthwise<float>>(op);
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_FUNCTION(std::unique_ptr<Kernel>, depthwise_convolution, (const Convolution& op, DType dtype),
                   (op, dtype))
}  // namespace tare
