// Divides a matrix product on the CPU into tasks. Each thread starts on one rectangle of the result. A
// rectangle is cut into blocks of columns whose part of b fits in the L2 cache, and each block into chunks of
// rows.
#pragma once

#include "matmul/gemm.h"
#include "matmul/panels.h"

namespace tare::HWY_NAMESPACE {

/// The block size follows the vector size, because processors with AVX-512 also have twice the L2 cache.
inline constexpr std::int64_t block_bytes = 8192 * HWY_MAX_BYTES, most_depth = 512, most_width = 1024;

/// `pair` is the number of terms in each element of T: 2 if bfloat16 values are packed in pairs, and
/// otherwise 1.
template <class T, std::int64_t pair>
class Blocking {
 public:
  Blocking(const Gemm& p, std::int64_t threads)
      : m_(p.m), n_(p.n), across_(threads_across(threads)), down_(threads / across_) {
    const std::int64_t rows = ceil_div(m_, down_), columns = ceil_div(ceil_div(n_, unit), across_) * unit;
    // With few rows, loading b from memory is the bottleneck. Smaller blocks leave room in the cache to
    // prefetch the next block.
    const std::int64_t capacity = block_bytes / sizeof(T) / (rows <= 64 ? 4 : rows <= 192 ? 2 : 1);
    const std::int64_t deepest = std::min(most_depth / (p.a.transposed ? 2 : 1),
                                          capacity / Panels<T>::width / (p.b.transposed ? 1 : 4));
    depth_ = even_part(p.k, p.k <= terms_in_one_block ? terms_in_one_block : deepest * pair, 16);
    width_ = even_part(columns, std::min<std::int64_t>(capacity / ceil_div(depth_, pair), most_width),
                       Panels<T>::width);
    // Chunks can share a packed block only if it holds all the terms. Otherwise each chunk must be large
    // enough to repay its own packing.
    const std::int64_t least_rows =
        depth_ < p.k ? 1024 : std::max<std::int64_t>(192, (1 << 20) / (depth_ * width_));
    height_ =
        threads == 1
            ? rows
            : ceil_div(ceil_div(rows, std::max<std::int64_t>(rows / least_rows, 1)), tile_rows) * tile_rows;
    chunks_ = ceil_div(rows, height_);
    blocks_ = ceil_div(columns, width_);
  }

  std::int64_t depth() const { return depth_; }
  std::int64_t workers() const { return down_ * across_; }
  std::int64_t tasks() const { return workers() * blocks_ * chunks_; }

  /// Returns the part of the result that a task computes, which may be empty.
  ProductBlock task(std::int64_t number) const {
    const std::int64_t rectangle = number / chunks_ / blocks_, i = rectangle / across_,
                       j = rectangle % across_;
    const std::int64_t row = m_ * i / down_ + number % chunks_ * height_;
    const std::int64_t column = first_column(j) + number / chunks_ % blocks_ * width_;
    const ProductBlock block{row, std::min(height_, m_ * (i + 1) / down_ - row), column,
                             std::min(width_, first_column(j + 1) - column)};
    return number < tasks() && block.rows > 0 && block.columns > 0 ? block : ProductBlock{};
  }

 private:
  static constexpr std::int64_t unit = Pack<T>::size;

  /// Divides `count` evenly into the fewest parts of at most `most`, and returns their size as a multiple of
  /// `unit`.
  static std::int64_t even_part(std::int64_t count, std::int64_t most, std::int64_t unit) {
    const std::int64_t units = ceil_div(count, unit);
    return ceil_div(units, ceil_div(units, most / unit)) * unit;
  }

  /// Returns how many of `threads` divide up the columns. The cost of a thread includes packing its columns
  /// of b and reading its rows of a.
  std::int64_t threads_across(std::int64_t threads) const {
    const auto cost = [&](std::int64_t across) {
      const std::int64_t rows = ceil_div(m_, threads / across),
                         columns = ceil_div(ceil_div(n_, unit), across) * unit;
      return rows * columns + 32 * columns + 40 * rows;
    };
    std::int64_t best = 1;
    for (std::int64_t across = 2; across <= threads; ++across)
      best = cost(across) < cost(best) ? across : best;
    return best;
  }

  std::int64_t first_column(std::int64_t j) const {
    return std::min(ceil_div(n_, unit) * j / across_ * unit, n_);
  }

  std::int64_t m_, n_, across_, down_;
  std::int64_t depth_, width_, height_, chunks_, blocks_;
};

}  // namespace tare::HWY_NAMESPACE
