// The kernel for PooledGradient. As in conv/unfolded_simd.cpp, the input windows of some convolution outputs
// become the rows of a matrix. Here they are the outputs that feed one block of pooled pixels. Each filter is
// then multiplied only by the rows at which its output was the maximum of a pooling window.
#include "pool/pooled_gradient.h"

#include "common/cpu.h"
#include "simd/math.h"

namespace tare::HWY_NAMESPACE {
namespace {

using Floats = Pack<float>;

constexpr std::int64_t most_rows = 128;  // A slice of this many rows about fills the L1 cache.
constexpr std::int64_t slice = 12;       // The most registers across one slice of a row.

struct Term {
  float factor;
  std::int32_t offset;
};

/// For each term, adds `factor` times the `packs` registers at `rows + offset` to `out`.
template <int packs>
void add_terms(const Term* first, const Term* last, const float* rows, float* out) {
  Floats sums[packs];
  std::ranges::fill(sums, 0.0F);
  for (; first != last; ++first) {
    const float* row = rows + first->offset;
#pragma GCC unroll 12
    for (int i = 0; i < packs; ++i) sums[i].add_product(first->factor, Floats::load(row + i * Floats::size));
  }
#pragma GCC unroll 12
  for (int i = 0; i < packs; ++i)
    (Floats::load(out + i * Floats::size) + sums[i]).store(out + i * Floats::size);
}

/// Cuts rows of `width` floats into nearly equal slices, and calls `f(column, adder)` with each slice's first
/// column and its version of add_terms().
template <class F>
void for_each_slice(std::int64_t width, F f) {
  static constexpr auto adders = []<int... i>(std::integer_sequence<int, i...>) {
    return std::array{&add_terms<i + 1>...};
  }(std::make_integer_sequence<int, slice>());
  const std::int64_t packs = width / Floats::size, slices = ceil_div(packs, slice);
  for (std::int64_t i = 0; i < slices; ++i) {
    const std::int64_t first = packs * i / slices;
    f(first * Floats::size, adders[packs * (i + 1) / slices - first - 1]);
  }
}

/// The sizes of the problem and of its buffers, which are measured in floats.
struct Extents {
  explicit Extents(const PooledGradient& op)
      : filters(op.convolution.filters),
        window(op.convolution.filter_shape().elements() / filters),
        width(ceil_div(window, Floats::size) * Floats::size),
        taps(op.pool.rows.taps * op.pool.columns.taps),
        pixels(op.pool.rows.output * op.pool.columns.output),
        block(most_rows / taps),
        parts(std::min<std::int64_t>(thread_count(), op.pool.batch)) {}

  std::int64_t matrix() const { return most_rows * width + 2 * Floats::size; }  // Copies may overshoot.
  std::int64_t terms() const { return 2 * filters * most_rows; }
  std::int64_t for_each_part() const { return filters * width + matrix() + terms(); }

  std::int64_t filters, window, width;
  // Elements in a pooling window, pooled pixels in an image, and pooled pixels in a block.
  std::int64_t taps, pixels, block;
  std::int64_t parts;
};

class PooledGradientOnCpu final : public Kernel, Extents {
 public:
  PooledGradientOnCpu(const PooledGradient& op, const Signature& /*signature*/) : Extents(op), op_(op) {
    workspace_bytes = tare::workspace_of(op);
  }

  void run(const Launch& launch) const override {
    const std::int64_t batch = op_.pool.batch;
    parallel_for(parts, batch * pixels * filters * width / parts, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t part = first; part < last; ++part) {
        const Scratch scratch = scratch_of(launch, part);
        std::fill(scratch.filters, scratch.matrix + matrix(), 0.0F);
        const std::int64_t from = batch * part / parts, to = batch * (part + 1) / parts;
        op_.is_of_filters() ? filter_gradient(launch, scratch, from, to)
                            : input_gradient(launch, scratch, from, to);
      }
    });
    if (op_.is_of_filters()) add_parts(launch);
  }

 private:
  /// One thread's part of the workspace.
  struct Scratch {
    float *filters, *matrix;
    Term* terms;
  };

  Scratch scratch_of(const Launch& launch, std::int64_t part) const {
    float* start = static_cast<float*>(launch.workspace) + part * for_each_part();
    return {start, start + filters * width, reinterpret_cast<Term*>(start + filters * width + matrix())};
  }

  std::int64_t image_size() const { return op_.convolution.window.input_shape().elements() / op_.pool.batch; }

  void filter_gradient(const Launch& launch, const Scratch& scratch, std::int64_t first_image,
                       std::int64_t last_image) const {
    const std::int64_t size = image_size();
    const float* end = launch.in<float>(0) + op_.pool.batch * size;
    for (std::int64_t first = first_image * pixels; first < last_image * pixels; first += block) {
      const std::int64_t count = std::min(block, last_image * pixels - first);
      if (is_padded()) std::fill_n(scratch.matrix, count * taps * width, 0.0F);
      for_each_run(first, count, [&](std::int64_t in_image, std::int64_t in_matrix, std::int64_t length) {
        const float* from = launch.in<float>(0) + in_image;
        float* to = scratch.matrix + in_matrix;
        if (is_padded() || from + length + Floats::size > end)
          return static_cast<void>(std::copy_n(from, length, to));
        // The excess is overwritten later, or lands in columns that are dropped at the end.
        for (std::int64_t i = 0; i < length; i += Floats::size) Floats::load(from + i).store(to + i);
      });
      const float* gradients = launch.in<float>(1) + first * filters;
      const std::uint8_t* winners = launch.in<std::uint8_t>(2) + first * filters;
      for (std::int64_t pixel = 0; pixel < count; ++pixel, gradients += filters, winners += filters) {
        for (std::int64_t f = 0; f < filters; ++f)
          scratch.terms[f * block + pixel] = {gradients[f],
                                              static_cast<std::int32_t>((pixel * taps + winners[f]) * width)};
      }
      for_each_slice(width, [&](std::int64_t column, auto add) {
        for (std::int64_t f = 0; f < filters; ++f)
          add(scratch.terms + f * block, scratch.terms + f * block + count, scratch.matrix + column,
              scratch.filters + f * width + column);
      });
    }
  }

  void add_parts(const Launch& launch) const {
    parallel_for(filters, window * parts, [&](std::int64_t first, std::int64_t last) {
      std::fill(launch.out<float>() + first * window, launch.out<float>() + last * window, 0.0F);
      for (std::int64_t f = first; f < last; ++f) {
        for (std::int64_t part = 0; part < parts; ++part)
          add_run(scratch_of(launch, part).filters + f * width, window, launch.out<float>() + f * window);
      }
    });
  }

  void input_gradient(const Launch& launch, const Scratch& scratch, std::int64_t first_image,
                      std::int64_t last_image) const {
    for (std::int64_t f = 0; f < filters; ++f)
      std::copy_n(launch.in<float>(1) + f * window, window, scratch.filters + f * width);
    std::fill(launch.out<float>() + first_image * image_size(),
              launch.out<float>() + last_image * image_size(), 0.0F);
    for (std::int64_t first = first_image * pixels; first < last_image * pixels; first += block) {
      const std::int64_t count = std::min(block, last_image * pixels - first);
      const float* gradients = launch.in<float>(0) + first * filters;
      const std::uint8_t* winners = launch.in<std::uint8_t>(2) + first * filters;
      Term* ends[most_rows];
      for (std::int64_t row = 0; row < count * taps; ++row) ends[row] = scratch.terms + row * filters;
      // Neighbouring pixels never share a row, so no append has to wait for the previous one.
      for (std::int64_t f = 0; f < filters; ++f) {
        for (std::int64_t pixel = 0, at = f; pixel < count; ++pixel, at += filters)
          *ends[pixel * taps + winners[at]]++ = {gradients[at], static_cast<std::int32_t>(f * width)};
      }
      std::fill_n(scratch.matrix, count * taps * width, 0.0F);
      for_each_slice(width, [&](std::int64_t column, auto add) {
        for (std::int64_t row = 0; row < count * taps; ++row)
          add(scratch.terms + row * filters, ends[row], scratch.filters + column,
              scratch.matrix + row * width + column);
      });
      for_each_run(first, count, [&](std::int64_t in_image, std::int64_t in_matrix, std::int64_t length) {
        add_run(scratch.matrix + in_matrix, length, launch.out<float>() + in_image);
      });
    }
  }

  static void add_run(const float* __restrict from, std::int64_t length, float* __restrict to) {
    for (std::int64_t i = 0; i < length; ++i) to[i] += from[i];
  }

  bool is_padded() const {
    const Window& w = op_.convolution.window;
    return w.rows.before + w.rows.after + w.columns.before + w.columns.after > 0;
  }

  /// Calls `f(offset in the images, offset in the matrix, length)` for each row of each convolution window
  /// that feeds `count` pooled pixels from `first` on. It goes in the matrix's order, and skips padding.
  template <class F>
  void for_each_run(std::int64_t first, std::int64_t count, F f) const {
    const auto [batch, channels, rows, columns] = op_.convolution.window;
    const Slide down = op_.pool.rows, across = op_.pool.columns;
    std::int64_t image = first / pixels, y = first % pixels / across.output, x = first % across.output;
    for (std::int64_t start = 0; count > 0; --count) {
      for (std::int64_t row = down.source(y, 0); row < down.source(y, down.taps); ++row) {
        for (std::int64_t column = across.source(x, 0); column < across.source(x, across.taps);
             ++column, start += width) {
          const std::int64_t left = columns.first_tap(column), length = columns.real_taps(column) * channels;
          for (std::int64_t i = rows.first_tap(row); length > 0 && i < rows.last_tap(row); ++i) {
            f(((image * rows.input + rows.source(row, i)) * columns.input + columns.source(column, left)) *
                  channels,
              start + (i * columns.taps + left) * channels, length);
          }
        }
      }
      if (++x == across.output) x = 0, ++y;
      if (y == down.output) y = 0, ++image;
    }
  }

  PooledGradient op_;
};

}  // namespace

std::unique_ptr<Kernel> cpu_pooled_gradient(const Op& op, const Signature& signature) {
  return std::make_unique<PooledGradientOnCpu>(static_cast<const PooledGradient&>(op), signature);
}

std::size_t workspace_of(const PooledGradient& op) {
  const Extents extents(op);
  return extents.parts * extents.for_each_part() * sizeof(float);
}

}  // namespace tare::HWY_NAMESPACE

namespace tare {
TARE_SIMD_KERNEL(PooledGradient, cpu_pooled_gradient, {})
TARE_SIMD_FUNCTION(std::size_t, workspace_of, (const PooledGradient& op), (op))
}  // namespace tare
