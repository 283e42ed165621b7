// The inner loop of our own matrix products. The right operand is arranged once for any number of them, as at
// each step of a recurrence, and the rows of the left one may lie anywhere, or overlap.
#pragma once

#include <span>

#include "common/pack.h"
#include "host/parallel.h"

namespace tare {

/// Memory that will be wanted next: `runs` runs of `length` elements, `stride` apart. A product asks for it a
/// line at a time, so that it arrives during the arithmetic.
class Ahead {
 public:
  Ahead() = default;
  template <class T>
  Ahead(const T* start, std::int64_t runs, std::int64_t length, std::int64_t stride)
      : next_(reinterpret_cast<std::uintptr_t>(start)),
        end_(next_ + length * sizeof(T)),
        runs_(runs),
        bytes_(length * sizeof(T)),
        stride_(stride * sizeof(T)) {}

  bool is_done() const { return runs_ <= 0; }
  void fetch_line() {
    __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    next_ += 64;
    if (next_ < end_) return;
    --runs_;
    next_ = (end_ += stride_) - bytes_;
  }

 private:
  std::uintptr_t next_ = 0, end_ = 0;  // They may pass the end of the memory.
  std::int64_t runs_ = 0;
  std::size_t bytes_ = 0, stride_ = 0;
};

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
  void fill(const T* matrix, std::int64_t down, std::int64_t across, std::int64_t first,
            std::int64_t last) const {
    const std::int64_t end = ceil_div(last, width) * width;
    for (std::int64_t k = 0; across == 1 && k < depth_; k += Pack::size) {
      for (std::int64_t n = first; n < end; n += Pack::size) copy_square<false>(matrix, down, k, n);
    }
    for (std::int64_t n = first; across != 1 && n < end; n += Pack::size) {
      for (std::int64_t k = 0; k < depth_; k += Pack::size) copy_square<true>(matrix, across, k, n);
    }
  }

  /// out = in * matrix for each row; with `adds`, out += that.
  void multiply(std::span<const Row> rows, bool adds, Ahead ahead = {}) const {
    static constexpr std::array blocks = {&Panels::block<1>, &Panels::block<2>, &Panels::block<3>,
                                          &Panels::block<4>, &Panels::block<5>, &Panels::block<6>};
    const std::int64_t count = std::ssize(rows);
    if (count == 0) return;
    // Even ones, since a short block cannot hide latency.
    const std::int64_t parts = ceil_div(count, most_rows), least = count / parts, longer = count % parts;
    for (std::int64_t column = 0; column < columns_; column += width) {
      for (std::int64_t part = 0, first = 0; part < parts; ++part) {
        const std::int64_t size = part < longer ? least + 1 : least;
        (this->*blocks[size - 1])(&rows[first], column, adds, ahead);
        first += size;
      }
    }
  }

 private:
  /// The elements from [k, n] on, with zeros for the columns that the matrix lacks.
  template <bool turns>
  [[gnu::always_inline]] void copy_square(const T* matrix, std::int64_t leading, std::int64_t k,
                                          std::int64_t n) const {
    T* to = data_ + (n / width * depth_ + k) * width + n % width;
    const T* from = matrix + (turns ? n * leading + k : k * leading + n);
    const std::int64_t rows = depth_ - k, columns = columns_ - n;
    Pack square[Pack::size];
    if (rows >= Pack::size && columns >= Pack::size) [[likely]] {
#pragma GCC unroll 8
      for (int i = 0; i < Pack::size; ++i) square[i] = Pack::load(from + i * leading);
      if (turns) fn::transpose(square);
#pragma GCC unroll 8
      for (int i = 0; i < Pack::size; ++i) square[i].store(to + i * width);
      return;
    }
    for (int i = 0; i < Pack::size; ++i)
      square[i] =
          i < (turns ? columns : rows) ? Pack::load(from + i * leading, turns ? rows : columns, 0) : 0;
    if (turns) fn::transpose(square);
    for (int i = 0; i < Pack::size && i < rows; ++i) square[i].store(to + i * width);
  }

  template <int count>
  void block(const Row* rows, std::int64_t column, bool adds, Ahead& ahead) const {
    typename Pack::Lanes left[count] = {}, right[count] = {};
    const T* panel = data_ + column * depth_;
    const auto add_term = [&](std::int64_t k) __attribute__((always_inline)) {
      const auto a = Pack::load(panel + k * width).lanes;
      const auto b = Pack::load(panel + k * width + Pack::size).lanes;
#pragma GCC unroll 6
      for (int i = 0; i < count; ++i) {
        left[i] += rows[i].in[k] * a;
        right[i] += rows[i].in[k] * b;
      }
    };
    std::int64_t k = 0;
    Ahead own = ahead;  // In registers.
    for (; k + 4 <= depth_ && !own.is_done(); k += 4) {
      own.fetch_line();
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) add_term(k + i);
    }
    ahead = own;
    for (; k < depth_; ++k) add_term(k);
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

  T* data_;
  std::int64_t depth_, columns_;
};

}  // namespace tare
