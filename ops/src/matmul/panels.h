// For many products with one small matrix, as at each step of a recurrence. A BLAS call would rearrange that
// matrix each time, and needs evenly spaced rows that do not overlap; this arranges it once, and takes rows
// from anywhere.
#pragma once

#include <span>

#include "common/pack.h"
#include "runtime/parallel.h"

namespace tare {

/// The right operand of a product, [depth, columns], in panels two SIMD registers wide.
template <class T>
class Panels {
  using Pack = fn::Pack<T>;
  static constexpr std::int64_t width = 2 * Pack::size;
  static constexpr int most_rows =
      6;  // Twelve sums, two of the matrix and one of a row fill AVX2's registers.

 public:
  struct Row {
    const T* in;
    T* out;
  };

  static std::size_t bytes(std::int64_t depth, std::int64_t columns) {
    return depth * ceil_div(columns, width) * width * sizeof(T);
  }

  /// Element [k, n] is at `k * down + n * across` in `matrix`.
  Panels(const T* matrix, std::int64_t depth, std::int64_t down, std::int64_t columns, std::int64_t across,
         T* room)
      : data_(room), depth_(depth), columns_(columns) {
    parallel_for(ceil_div(columns, width), depth * width, [&](std::int64_t first, std::int64_t last) {
      T* to = room + first * depth * width;
      for (std::int64_t column = first * width; column < last * width; column += width) {
        const std::int64_t real = std::min(width, columns - column);
        for (std::int64_t k = 0; k < depth; ++k, to += width) {
          for (std::int64_t n = 0; n < real; ++n) to[n] = matrix[k * down + (column + n) * across];
          std::fill(to + real, to + width, T{});
        }
      }
    });
  }

  /// out = in * matrix for each row; with `adds`, out += that.
  void multiply(std::span<const Row> rows, bool adds) const {
    static constexpr std::array blocks = {&Panels::block<1>, &Panels::block<2>, &Panels::block<3>,
                                          &Panels::block<4>, &Panels::block<5>, &Panels::block<6>};
    const std::int64_t count = std::ssize(rows);
    const std::int64_t parts =
        ceil_div(count, most_rows);  // Even ones, since a short block cannot hide latency.
    for (std::int64_t column = 0; column < columns_; column += width) {
      for (std::int64_t part = 0; part < parts; ++part) {
        const std::int64_t first = count * part / parts;
        (this->*blocks[count * (part + 1) / parts - first - 1])(&rows[first], column, adds);
      }
    }
  }

 private:
  template <int count>
  void block(const Row* rows, std::int64_t column, bool adds) const {
    typename Pack::Lanes left[count] = {}, right[count] = {};
    const T* panel = data_ + column * depth_;
    for (std::int64_t k = 0; k < depth_; ++k, panel += width) {
      const auto a = Pack::load(panel).lanes;
      const auto b = Pack::load(panel + Pack::size).lanes;
#pragma GCC unroll 6
      for (int i = 0; i < count; ++i) {
        left[i] += rows[i].in[k] * a;
        right[i] += rows[i].in[k] * b;
      }
    }
#pragma GCC unroll 6
    for (int i = 0; i < count; ++i) {
      put(Pack::of(left[i]), rows[i].out, column, adds);
      put(Pack::of(right[i]), rows[i].out, column + Pack::size, adds);
    }
  }

  void put(Pack sum, T* out, std::int64_t column, bool adds) const {
    const std::int64_t left = columns_ - column;
    if (left > 0) (adds ? sum + Pack::load(out + column, left, 0) : sum).store(out + column, left);
  }

  const T* data_;
  std::int64_t depth_, columns_;
};

}  // namespace tare
