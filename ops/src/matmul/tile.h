// The inner loop of every matrix product on the CPU: a few rows times a few packs of columns, in registers.
#pragma once

#include <array>

#include "simd/pack.h"

namespace tare::HWY_NAMESPACE {

/// Memory to prefetch: `runs` runs of `length` elements, `stride` apart. A product prefetches it one cache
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
  void fetch_lines(std::int64_t count) {
    for (; count > 0 && !is_done(); --count) fetch_line();
  }
  void fetch_line() {
    __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    next_ += 64;
    if (next_ < end_) return;
    --runs_;
    next_ = (end_ += stride_) - bytes_;
  }

 private:
  std::uintptr_t next_ = 0, end_ = 0;  // Integers, because they may pass the end of the memory.
  std::int64_t runs_ = 0;
  std::size_t bytes_ = 0, stride_ = 0;
};

/// The sums fill three quarters of the registers: 24 of AVX-512's 32, and 12 of AVX2's 16.
inline constexpr int tile_rows = 6, tile_packs = HWY_MAX_BYTES == 64 ? 4 : 2;

/// A row of the left operand, and the row of the result that it gives.
template <class T>
struct Row {
  const T* in;
  T* out;
};

template <class T>
struct TileProduct {
  const Row<T>* rows;
  std::int64_t step;  ///< The stride between the elements of a left row.
  const T* right;     ///< The right operand, whose rows are whole packs.
  std::int64_t stride, depth;
  std::int64_t column, columns;  ///< Where in the result the tile starts, and how wide it is.
  bool adds;
};

/// With `paired`, each float holds two bfloat16 values that are neighbours along the depth.
template <bool paired, class T>
[[gnu::always_inline]] inline void add_term(Pack<T>& sum, Pack<T> a, Pack<T> b) {
  if constexpr (paired) {
    // Highway 1.0 lacks this instruction, and the rest of the file must not need it.
    auto raw = sum.lanes.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.lanes.raw), "v"(b.lanes.raw));
    sum.lanes.raw = raw;
  } else {
    sum.add_product(a, b);
  }
}

template <class T, bool paired, int count, int packs>
void multiply_tile(const TileProduct<T>& tile, Ahead& ahead) {
  constexpr int size = Pack<T>::size;
  Pack<T> sums[count][packs];
  const T* in[count];
#pragma GCC unroll 6
  for (int i = 0; i < count; ++i) {
    in[i] = tile.rows[i].in;
#pragma GCC unroll 4
    for (int j = 0; j < packs; ++j) sums[i][j] = 0;
  }
  const T* right = tile.right;
  const std::int64_t step = tile.step, stride = tile.stride, end = tile.depth * step;
  std::int64_t at = 0;
  const auto add_terms = [&]() __attribute__((always_inline)) {
    Pack<T> b[packs];
#pragma GCC unroll 4
    for (int j = 0; j < packs; ++j) b[j] = Pack<T>::load(right + j * size);
#pragma GCC unroll 6
    for (int i = 0; i < count; ++i) {
      const Pack<T> a = in[i][at];
#pragma GCC unroll 4
      for (int j = 0; j < packs; ++j) add_term<paired>(sums[i][j], a, b[j]);
    }
    right += stride;
  };
  Ahead own = ahead;  // A local copy stays in registers.
  for (; at != end && !own.is_done(); at += step) {
    own.fetch_line();
    add_terms();
  }
  ahead = own;
  // Larger tiles run out of registers if they are unrolled.
  while (count * packs <= tile_rows * tile_packs / 2 && at + 4 * step <= end) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i, at += step) add_terms();
  }
  for (; at != end; at += step) add_terms();

  const std::int64_t last = tile.columns - (packs - 1) * size;
  const bool adds = tile.adds;
#pragma GCC unroll 6
  for (int i = 0; i < count; ++i) {
    T* out = tile.rows[i].out + tile.column;
#pragma GCC unroll 4
    for (int j = 0; j < packs; ++j, out += size) {
      const std::int64_t lanes = j + 1 < packs ? size : last;
      (adds ? sums[i][j] + Pack<T>::load(out, lanes) : sums[i][j]).store(out, lanes);
    }
  }
}

/// Calls the version of the inner loop for this tile's size, which is at most `tile_rows` by `tile_packs`.
template <bool paired = false, class T>
void multiply_tile(int rows, const TileProduct<T>& tile, Ahead& ahead) {
  static constexpr auto versions = []<int... i>(std::integer_sequence<int, i...>) {
    return std::array{&multiply_tile<T, paired, i / tile_packs + 1, i % tile_packs + 1>...};
  }(std::make_integer_sequence<int, tile_rows * tile_packs>());
  versions[(rows - 1) * tile_packs + (tile.columns - 1) / Pack<T>::size](tile, ahead);
}

}  // namespace tare::HWY_NAMESPACE
