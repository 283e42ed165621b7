// The inner loop of our own matrix products. The right operand is arranged once for any number of them, as at
// each step of a recurrence, and the rows of the left one may lie anywhere, or overlap.
#pragma once

#include <span>

#include "common/pack.h"
#include "runtime/parallel.h"

namespace tare {

/// The right operand of a product, [depth, columns], in panels two SIMD registers wide.
template <class T>
class Panels {
  using Pack = fn::Pack<T>;

 public:
  static constexpr std::int64_t width = 2 * Pack::size;
  /// Twelve sums, two of the matrix and one of a row fill AVX2's registers.
  static constexpr int most_rows = 6;

  struct Row {
    const T* in;
    T* out;
  };

  static std::size_t bytes(std::int64_t depth, std::int64_t columns) {
    return depth * ceil_div(columns, width) * width * sizeof(T);
  }

  /// It is yet to be filled.
  Panels(std::int64_t depth, std::int64_t columns, T* room) : data_(room), depth_(depth), columns_(columns) {}

  /// Filled by all threads.
  Panels(const T* matrix, std::int64_t depth, std::int64_t down, std::int64_t columns, std::int64_t across,
         T* room)
      : Panels(depth, columns, room) {
    parallel_for(ceil_div(columns, width), depth * width, [&](std::int64_t first, std::int64_t last) {
      fill(matrix, down, across, first * width, std::min(last * width, columns));
    });
  }

  /// Copies the columns from `first`, which starts a panel, to `last`. Element [k, n] is at
  /// `k * down + n * across` in `matrix`, and one of those strides is 1.
  void fill(const T* matrix, std::int64_t down, std::int64_t across, std::int64_t first, std::int64_t last) const {
    const std::int64_t end = ceil_div(last, width) * width;
    for (std::int64_t k = 0; across == 1 && k < depth_; k += Pack::size) {
      for (std::int64_t n = first; n < end; n += Pack::size) copy_square<false>(matrix, down, k, n);
    }
    for (std::int64_t n = first; across != 1 && n < end; n += Pack::size) {
      for (std::int64_t k = 0; k < depth_; k += Pack::size) copy_square<true>(matrix, across, k, n);
    }
  }

  /// out = in * matrix for each row; with `adds`, out += that. A `step` above 1 says that the inputs are
  /// the neighbouring columns of a matrix that wide.
  template <int step = 1>
  void multiply(std::span<const Row> rows, bool adds) const {
    const std::int64_t count = std::ssize(rows);
    // Even ones, since a short block cannot hide latency.
    const std::int64_t parts = ceil_div(count, most_rows);
    for (std::int64_t part = 0, first = 0; part < parts; ++part) {
      static constexpr std::array strips = {&Panels::strip<1, step>, &Panels::strip<2, step>, &Panels::strip<3, step>,
                                            &Panels::strip<4, step>, &Panels::strip<5, step>, &Panels::strip<6, step>};
      const std::int64_t last = part + 1 == parts ? count : count * (part + 1) / parts;
      (this->*strips[last - first - 1])(&rows[first], adds);
      first = last;
    }
  }

 private:
  /// The elements from [k, n] on, with zeros for the columns that the matrix lacks.
  template <bool turns>
  [[gnu::always_inline]] void copy_square(const T* matrix, std::int64_t leading, std::int64_t k, std::int64_t n) const {
    T* to = data_ + (n / width * depth_ + k) * width + n % width;
    const T* from = matrix + (turns ? n * leading + k : k * leading + n);
    const std::int64_t rows = depth_ - k, columns = columns_ - n;
    if (rows >= Pack::size && columns >= Pack::size) {
      Pack square[Pack::size];
      for (int i = 0; i < Pack::size; ++i) square[i] = Pack::load(from + i * leading);
      if (turns) fn::transpose(square);
      for (int i = 0; i < Pack::size; ++i) square[i].store(to + i * width);
      return;
    }
    for (std::int64_t i = 0; i < std::min<std::int64_t>(rows, Pack::size); ++i, to += width) {
      Pack(0).store(to);
      for (std::int64_t j = 0; j < std::min<std::int64_t>(columns, Pack::size); ++j)
        to[j] = from[turns ? j * leading + i : i * leading + j];
    }
  }

  template <int count, int step>
  void strip(const Row* rows, bool adds) const {
    const T* panel = data_;
    for (std::int64_t column = 0; column < columns_; column += width) {
      typename Pack::Lanes left[count] = {}, right[count] = {};
#pragma GCC unroll 2
      for (std::int64_t k = 0; k < depth_; ++k, panel += width) {
        const auto a = Pack::load(panel).lanes;
        const auto b = Pack::load(panel + Pack::size).lanes;
#pragma GCC unroll 6
        for (int i = 0; i < count; ++i) {
          const T factor = step == 1 ? rows[i].in[k] : rows[0].in[k * step + i];
          left[i] += factor * a;
          right[i] += factor * b;
        }
      }
      const std::int64_t rest = columns_ - column;
#pragma GCC unroll 6
      for (int i = 0; i < count; ++i) {
        T* out = rows[i].out + column;
        if (rest >= width) [[likely]] {
          put(Pack::of(left[i]), out, adds);
          put(Pack::of(right[i]), out + Pack::size, adds);
        } else {
          put_some(Pack::of(left[i]), Pack::of(right[i]), out, rest, adds);
        }
      }
    }
  }

  static void put(Pack sum, T* out, bool adds) { (adds ? sum + Pack::load(out) : sum).store(out); }

  static void put_some(Pack left, Pack right, T* out, std::int64_t count, bool adds) {
    T sums[width];
    left.store(sums);
    right.store(sums + Pack::size);
    for (std::int64_t i = 0; i < count; ++i) out[i] = adds ? out[i] + sums[i] : sums[i];
  }

  T* data_;
  std::int64_t depth_, columns_;
};

}  // namespace tare
