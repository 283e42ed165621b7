// The building blocks of the CPU's matrix products, used by matmul, convolution, attention and the recurrent
// layers. The right operand is packed into panels once, for any number of rows. The left operand is read in
// place.
#pragma once

#include "host/tasks.h"
#include "matmul/tile.h"

namespace tare::HWY_NAMESPACE {

/// Element [i, j] is at `i * down + j * across`.
template <class T>
struct Matrix {
  T* at(std::int64_t i, std::int64_t j) const { return data + i * down + j * across; }
  Matrix from(std::int64_t i, std::int64_t j) const { return {at(i, j), down, across}; }
  Matrix transposed() const { return {data, across, down}; }
  Matrix<const T> view() const { return {data, down, across}; }
  /// Returns the memory of the first `rows` and `columns`, for prefetching. One of the strides must be 1.
  Ahead ahead(std::int64_t rows, std::int64_t columns) const {
    if (across != 1) return transposed().ahead(columns, rows);
    return down == columns ? Ahead(data, 1, rows * columns, 0) : Ahead(data, rows, columns, down);
  }

  T* data;
  std::int64_t down, across = 1;
};

/// Interleaves two rows of bfloat16 values into one row of pairs. See add_term().
inline Pack<float> paired_up(Pack<float> even, Pack<float> odd) {
  const Pack<std::uint32_t>::Tag words;
  return hn::Or(odd.lanes,
                hn::BitCast(Pack<float>::Tag(), hn::ShiftRight<16>(hn::BitCast(words, even.lanes))));
}

/// Copies a matrix, one of whose strides is 1, into rows that are `stride` apart, and pads each row with
/// zeros to whole packs. With `paired`, two rows become one.
template <bool paired = false, class Stored, class T>
void arrange(Matrix<const Stored> from, std::int64_t rows, std::int64_t columns, T* to, std::int64_t stride) {
  constexpr int size = Pack<T>::size, height = paired ? 2 : 1;
  const auto put = [&](std::int64_t i, std::int64_t j, const auto& row) __attribute__((always_inline)) {
    if constexpr (paired) {
      paired_up(row(0), i + 1 < rows ? row(1) : 0).store(to + i / 2 * stride + j);
    } else {
      row(0).store(to + i * stride + j);
    }
  };
  if (from.across == 1) {
    for (std::int64_t i = 0; i < rows; i += height) {
      for (std::int64_t j = 0; j < columns; j += size)
        put(i, j, [&](int next) { return Pack<T>::load(from.at(i + next, j), columns - j); });
    }
    return;
  }
  for (std::int64_t j = 0; j < columns; j += size) {
    for (std::int64_t i = 0; i < rows; i += size) {
      const auto turn = [&](std::int64_t real_rows,
                            std::int64_t real_columns) __attribute__((always_inline)) {
        Pack<T> square[size];
#pragma GCC unroll 16
        for (int k = 0; k < size; ++k)
          square[k] = k < real_columns ? Pack<T>::load(from.data + (j + k) * from.across + i, real_rows) : 0;
        transpose(square);
#pragma GCC unroll 16
        for (int k = 0; k < size; k += height) {
          if (k < real_rows) put(i + k, j, [&](int next) { return square[k + next]; });
        }
      };
      rows - i >= size&& columns - j >= size ? turn(size, size) : turn(rows - i, columns - j);
    }
  }
}

/// Calls `f(first, count)` for strips of at most `tile_rows` rows. The last two strips are balanced, because
/// a very short strip cannot hide the latency of its additions.
template <class F>
void for_each_strip(std::int64_t rows, F f) {
  for (std::int64_t first = 0, count = 0; first < rows; first += count) {
    const std::int64_t left = rows - first;
    count = left <= tile_rows ? left : left < 2 * tile_rows ? (left + 1) / 2 : tile_rows;
    f(first, static_cast<int>(count));
  }
}

/// The right operand of a product, [depth, columns], as panels that are one tile wide.
template <class T, bool paired = false>
struct Panels {
  static constexpr std::int64_t width = tile_packs * Pack<T>::size;

  /// Returns the number of elements of memory that packed() needs.
  static std::int64_t size(std::int64_t depth, std::int64_t columns) {
    return depth * (columns < width ? padded<T>(columns) : ceil_div(columns, width) * width);
  }
  /// Lays out contiguous panels in `memory`. Call fill() to give them their values.
  static Panels packed(T* memory, std::int64_t depth, std::int64_t columns) {
    return {memory, depth, columns, std::min(width, padded<T>(columns)), depth};
  }
  /// Uses a row-major matrix without packing it. It must be safe to read each row up to a whole number of
  /// packs.
  static Panels in_place(const T* matrix, std::int64_t depth, std::int64_t columns, std::int64_t stride) {
    return {const_cast<T*>(matrix), depth, columns, stride, 1};
  }

  T* at(std::int64_t k, std::int64_t column) const {
    return data + k * stride + column / width * width * spacing + column % width;
  }

  /// Fills the panels from a matrix of `rows` rows. `rows` equals the depth, or up to twice the depth if
  /// `paired`.
  template <class Stored>
  void fill(Matrix<const Stored> matrix, std::int64_t rows) const {
    const std::int64_t band = matrix.across == 1 ? 8 : rows;  // So that the source is read in order.
    for (std::int64_t k = 0; k < rows; k += band) {
      for (std::int64_t column = 0; column < columns; column += width) {
        arrange<paired>(matrix.from(k, column), std::min(band, rows - k), std::min(width, columns - column),
                        at(paired ? k / 2 : k, column), stride);
      }
    }
  }
  /// Does the work of fill() on all threads.
  void fill_in_parallel(Matrix<const T> matrix) const {
    parallel_for(ceil_div(columns, width), depth * width, [&](std::int64_t first, std::int64_t last) {
      Panels{at(0, first * width), depth, std::min(last * width, columns) - first * width, stride, spacing}
          .fill(matrix.from(0, first * width), depth);
    });
  }

  /// Multiplies a strip of rows by the panel that starts at `column`. With `adds`, the product is added to
  /// the output.
  void multiply_panel(const Row<T>* rows, int count, std::int64_t step, std::int64_t column, bool adds,
                      Ahead& ahead) const {
    multiply_tile<paired, T>(
        count,
        {rows, step, data + column * spacing, stride, depth, column, std::min(width, columns - column), adds},
        ahead);
  }

  /// Multiplies `rows` rows by all the panels, which should be in the cache. The rows of `out` must be
  /// contiguous. Returns the part of `ahead` that is still to be prefetched.
  Ahead multiply(Matrix<const T> in, std::int64_t rows, Matrix<T> out, bool adds, Ahead ahead = {}) const {
    for_each_strip(rows, [&](std::int64_t first, int count) {
      Row<T> strip[tile_rows];
      for (int i = 0; i < count; ++i) strip[i] = {in.at(first + i, 0), out.at(first + i, 0)};
      for (std::int64_t column = 0; column < columns; column += width)
        multiply_panel(strip, count, in.across, column, adds, ahead);
    });
    return ahead;
  }

  /// Multiplies a few contiguous rows by a packed panel that is not in the cache. Each piece of the panel is
  /// prefetched while the previous piece is in use.
  void stream_panel(std::span<const Row<T>> rows, std::int64_t column, bool adds) const {
    constexpr std::int64_t most_depth = 512;
    for (std::int64_t k = 0; k < depth; k += most_depth) {
      const Panels piece{data + k * stride, std::min(most_depth, depth - k), columns, stride, spacing};
      const bool is_last = k + piece.depth == depth && column + width >= columns;
      Ahead next(is_last ? data : piece.at(piece.depth, column), 1, std::min(most_depth, depth) * stride, 0);
      for_each_strip(std::ssize(rows), [&](std::int64_t first, int count) {
        Row<T> strip[tile_rows];
        for (int i = 0; i < count; ++i) strip[i] = {rows[first + i].in + k, rows[first + i].out};
        piece.multiply_panel(strip, count, 1, column, adds || k > 0, next);
      });
    }
  }

  T* data;
  std::int64_t depth, columns;
  std::int64_t stride, spacing;  ///< A panel's rows are `stride` apart, and it starts at `column * spacing`.
};

}  // namespace tare::HWY_NAMESPACE
