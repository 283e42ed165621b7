// Multiplies a few rows by a transposed matrix, as a Dense layer does during text generation. Packing the
// matrix would take longer than the product, so each result is a dot product with a row that is read once, in
// place.
#pragma once

#include "matmul/gemm.h"
#include "matmul/panels.h"

namespace tare::HWY_NAMESPACE {

template <class T, class Right>
class FewRows {
  using Pack = HWY_NAMESPACE::Pack<T>;
  static constexpr int most_count = HWY_MAX_BYTES == 64 ? 4 : 2, width = 4;

 public:
  /// Each result costs a sum across SIMD lanes, so this pays off only for long rows.
  static bool suits(const Gemm& p) {
    return p.m <= 3 * most_count && p.k >= 128 && p.n >= width && p.b.transposed && !p.a.transposed &&
           p.accumulate == Accumulate::no;
  }

  FewRows(const Gemm& p, const GemmOperands& operands)
      : p_(p),
        operands_(operands),
        a_{static_cast<const T*>(operands.a), p.a.leading},
        b_{static_cast<const Right*>(operands.b), p.b.leading},
        c_{static_cast<T*>(operands.c), p.c_leading} {}

  void run() const {
    const std::int64_t span = ceil_div(task_elements / width, p_.k) * width, tasks = ceil_div(p_.n, span);
    Tasks(tasks, span * p_.k, operands_.threads).run([&](std::int64_t /*worker*/, std::int64_t task) {
      const std::int64_t first = task * span, last = std::min(first + span, p_.n);
      for (std::int64_t column = first; column < last; column += width) rows_from<most_count>(0, column);
      if (operands_.epilogue != nullptr) operands_.epilogue->finish({0, p_.m, first, last - first});
    });
  }

 private:
  static constexpr std::int64_t task_elements = 1 << 15;
  /// The prefetch distance. Several rows are read side by side, but memory is a third faster when prefetched
  /// in order.
  static constexpr std::uintptr_t bytes_ahead = 8192;

  template <int count>
  void rows_from(std::int64_t row, std::int64_t column) const {
    for (; row + count <= p_.m; row += count) tile<count>(row, column);
    if constexpr (count > 1) rows_from<count - 1>(row, column);
  }

  template <int count>
  [[gnu::flatten]] void tile(std::int64_t row, std::int64_t column) const {
    Pack sums[count][width];
    const Right* right[width];
#pragma GCC unroll 4
    for (int j = 0; j < width; ++j) {
      right[j] = b_.at(std::min(column + j, p_.n - 1), 0);
      for (int i = 0; i < count; ++i) sums[i][j] = 0;
    }
    const T* left = a_.at(row, 0);
    const std::int64_t down = a_.down, depth = p_.k;
    const std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(right[0]) + bytes_ahead;
    const auto add_terms = [&](std::int64_t k, std::int64_t lanes) {
      for (std::size_t line = 0; line < width * Pack::size * sizeof(Right); line += 64) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may pass the end of the matrix.
        __builtin_prefetch(reinterpret_cast<const void*>(ahead + width * k * sizeof(Right) + line));
      }
#pragma GCC unroll 4
      for (int j = 0; j < width; ++j) {
        const Pack b = Pack::load(right[j] + k, lanes);
#pragma GCC unroll 4
        for (int i = 0; i < count; ++i) sums[i][j].add_product(Pack::load(left + i * down + k, lanes), b);
      }
    };
    std::int64_t k = 0;
    for (; k + Pack::size <= depth; k += Pack::size) add_terms(k, Pack::size);
    if (k < depth) add_terms(k, depth - k);
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < width; ++j) {
        if (column + j < p_.n) *c_.at(row + i, column + j) = sums[i][j].sum();
      }
    }
  }

  const Gemm& p_;
  const GemmOperands& operands_;
  Matrix<const T> a_;
  Matrix<const Right> b_;  // A row for each column of the result.
  Matrix<T> c_;
};

}  // namespace tare::HWY_NAMESPACE
