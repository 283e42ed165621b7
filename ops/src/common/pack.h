// A SIMD register that behaves like a number: the CPU's version of the vocabulary of elementwise/functions.h.
// Arithmetic is the compiler's vector extension, and the hard functions are Eigen's. Every element takes the
// same path, so no result depends on where in memory a value lies.
#pragma once

#include <immintrin.h>

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

namespace tare::fn {

template <class T>
struct Pack {
  static constexpr int size = 32 / sizeof(T);
  using Lanes [[gnu::vector_size(32)]] = T;

  Pack() = default;
  Pack(T each) : lanes(each - Lanes{}) {}  // Subtracting keeps the sign of a zero.
  static Pack of(Lanes lanes) { return std::bit_cast<Pack>(lanes); }

  static Pack load(const T* from) {
    Pack pack;
    std::memcpy(&pack.lanes, from, sizeof(Lanes));
    return pack;
  }
  /// Loads up to `count` elements. The other lanes hold `rest`.
  static Pack load(const T* from, std::int64_t count, T rest) {
    if (count >= size) return load(from);
    const auto lanes = static_cast<int>(std::max<std::int64_t>(count, 0) * sizeof(T) / sizeof(int));
    const __m256i mask =
        _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    const __m256i loaded = _mm256_maskload_epi32(reinterpret_cast<const int*>(from), mask);
    return std::bit_cast<Pack>(_mm256_blendv_epi8(std::bit_cast<__m256i>(Pack(rest)), loaded, mask));
  }
  void store(T* to) const { std::memcpy(to, &lanes, sizeof(Lanes)); }
  void store(T* to, std::int64_t count) const {
    if (count >= size) return store(to);
    for (int i = 0; i < count; ++i) to[i] = lanes[i];
  }

  friend Pack operator-(Pack a) { return of(-a.lanes); }
  friend Pack operator+(Pack a, Pack b) { return of(a.lanes + b.lanes); }
  friend Pack operator-(Pack a, Pack b) { return of(a.lanes - b.lanes); }
  friend Pack operator*(Pack a, Pack b) { return of(a.lanes * b.lanes); }
  friend Pack operator/(Pack a, Pack b) { return of(a.lanes / b.lanes); }

  // Comparisons give masks, which combine with & and |.
  friend auto operator==(Pack a, Pack b) { return a.lanes == b.lanes; }
  friend auto operator!=(Pack a, Pack b) { return a.lanes != b.lanes; }
  friend auto operator<(Pack a, Pack b) { return a.lanes < b.lanes; }
  friend auto operator<=(Pack a, Pack b) { return a.lanes <= b.lanes; }
  friend auto operator>(Pack a, Pack b) { return a.lanes > b.lanes; }

  Lanes lanes;
};

template <class Mask, class T>
Pack<T> choose(Mask mask, Pack<T> a, Pack<T> b) {
  return Pack<T>::of(mask ? a.lanes : b.lanes);
}

/// Swaps the rows and columns of a square.
[[gnu::always_inline]] inline void transpose(Pack<float> (&rows)[8]) {
  Pack<float>::Lanes pairs[8], fours[8];
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = __builtin_shufflevector(rows[i].lanes, rows[i + 1].lanes, 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[i + 1] = __builtin_shufflevector(rows[i].lanes, rows[i + 1].lanes, 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int i = 0; i < 8; i += 2) {
    const int from = i / 4 * 4 + i / 2 % 2;
    fours[i] = __builtin_shufflevector(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    fours[i + 1] = __builtin_shufflevector(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (int i = 0; i < 4; ++i) {
    rows[i].lanes = __builtin_shufflevector(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    rows[i + 4].lanes = __builtin_shufflevector(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

inline void transpose(Pack<double> (&rows)[4]) {
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < i; ++j) {
      const double below = rows[i].lanes[j];
      rows[i].lanes[j] = rows[j].lanes[i];
      rows[j].lanes[i] = below;
    }
  }
}

template <class T>
auto to_eigen(Pack<T> x) {
  Eigen::Array<T, Pack<T>::size, 1> array;
  x.store(array.data());
  return array;
}

template <class Expression>
auto from_eigen(const Expression& expression) {
  return Pack<typename Expression::Scalar>::load(expression.eval().data());
}

/// For functions that are one instruction, which the compiler finds.
template <class T, class Function>
Pack<T> each_lane(Pack<T> x, Function function) {
  for (int i = 0; i < Pack<T>::size; ++i) x.lanes[i] = function(x.lanes[i]);
  return x;
}

// clang-format off
template <class T> Pack<T> sqrt(Pack<T> x) { return each_lane(x, [](T v) { return std::sqrt(v); }); }
template <class T> Pack<T> floor(Pack<T> x) { return from_eigen(to_eigen(x).floor()); }
template <class T> Pack<T> ceil(Pack<T> x) { return from_eigen(to_eigen(x).ceil()); }
template <class T> Pack<T> rint(Pack<T> x) { return from_eigen(to_eigen(x).rint()); }
template <class T> Pack<T> sin(Pack<T> x) { return from_eigen(to_eigen(x).sin()); }
template <class T> Pack<T> cos(Pack<T> x) { return from_eigen(to_eigen(x).cos()); }
template <class T> Pack<T> tanh(Pack<T> x) { return from_eigen(to_eigen(x).tanh()); }
template <class T> Pack<T> expm1(Pack<T> x) { return from_eigen(to_eigen(x).expm1()); }
template <class T> Pack<T> log1p(Pack<T> x) { return from_eigen(to_eigen(x).log1p()); }
template <class T> Pack<T> pow(Pack<T> a, Pack<T> b) { return from_eigen(to_eigen(a).pow(to_eigen(b))); }
// clang-format on

/// Results below the smallest normal number are 0. Eigen 3.4 clamps them to a tiny one, even for -infinity.
template <class T>
Pack<T> exp(Pack<T> x) {
  constexpr T lowest = sizeof(T) == 4 ? -87.3365 : -708.3964;
  const auto underflows = x < lowest;
  return choose(underflows, Pack<T>(0), from_eigen(to_eigen(choose(underflows, Pack<T>(0), x)).exp()));
}

/// exp() for numbers that are not above 0, in half the time.
inline Pack<float> exp_of_negative(Pack<float> x) {
  using Integers [[gnu::vector_size(32)]] = std::uint32_t;
  constexpr float rounder = 0x1.8p23F + 127;  // Leaves the exponent of 2^n in the low bits.
  const Pack<float> shifted = x * 1.44269504F + rounder, n = shifted - rounder;
  const Pack<float> r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;  // Less n ln 2, in two parts.
  Pack<float> series = 1.0F / 5040;
  for (const float factorial : {720.0F, 120.0F, 24.0F, 6.0F, 2.0F, 1.0F, 1.0F})
    series = series * r + 1 / factorial;
  const auto power = std::bit_cast<Pack<float>>(std::bit_cast<Integers>(shifted) << 23U);
  return choose(x < -87.3365F, Pack<float>(0), series * power);
}
inline Pack<double> exp_of_negative(Pack<double> x) { return exp(x); }

/// Eigen 3.4 takes a subnormal number for the smallest normal one, so those are scaled up first.
template <class T>
Pack<T> log(Pack<T> x) {
  const auto subnormal = x < std::numeric_limits<T>::min();
  const Pack<T> shifted = from_eigen(to_eigen(choose(subnormal, x * T(0x1p64), x)).log());
  return choose(subnormal, shifted - T(64 * M_LN2), shifted);
}

}  // namespace tare::fn
