// Maths functions for SIMD packs. The transcendental ones are Eigen's, which unlike Highway's handle the
// whole range of inputs, including NaN.
#pragma once

#include <cmath>
#include <limits>

#include "simd/pack.h"

namespace tare::HWY_NAMESPACE {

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

// clang-format off
template <class T> Pack<T> sqrt(Pack<T> x) { return hn::Sqrt(x.lanes); }
template <class T> Pack<T> floor(Pack<T> x) { return hn::Floor(x.lanes); }
template <class T> Pack<T> ceil(Pack<T> x) { return hn::Ceil(x.lanes); }
template <class T> Pack<T> rint(Pack<T> x) { return hn::Round(x.lanes); }
template <class T> Pack<T> sin(Pack<T> x) { return from_eigen(to_eigen(x).sin()); }
template <class T> Pack<T> cos(Pack<T> x) { return from_eigen(to_eigen(x).cos()); }
template <class T> Pack<T> tanh(Pack<T> x) { return from_eigen(to_eigen(x).tanh()); }
template <class T> Pack<T> expm1(Pack<T> x) { return from_eigen(to_eigen(x).expm1()); }
template <class T> Pack<T> log1p(Pack<T> x) { return from_eigen(to_eigen(x).log1p()); }
template <class T> Pack<T> pow(Pack<T> a, Pack<T> b) { return from_eigen(to_eigen(a).pow(to_eigen(b))); }
// clang-format on

/// Returns 0 for results below the smallest normal number. Eigen 3.4 would clamp them to a tiny positive
/// number, even for -infinity.
template <class T>
Pack<T> exp(Pack<T> x) {
  constexpr T lowest = sizeof(T) == 4 ? -87.3365 : -708.3964;
  const auto underflows = x < lowest;
  return choose(underflows, Pack<T>(0), from_eigen(to_eigen(choose(underflows, Pack<T>(0), x)).exp()));
}

/// Computes exp() for arguments of at most 0, about twice as fast.
inline Pack<float> exp_of_negative(Pack<float> x) {
  constexpr float rounder = 0x1.8p23F + 127;  // Leaves the exponent of 2^n in the low bits.
  const Pack<float> shifted = x * 1.44269504F + rounder, n = shifted - rounder;
  const Pack<float> r = x - n * 0x1.62e4p-1F - n * 0x1.7f7d1cp-20F;  // Subtracts n ln 2 in two parts.
  Pack<float> series = 1.0F / 5040;
  for (const float factorial : {720.0F, 120.0F, 24.0F, 6.0F, 2.0F, 1.0F, 1.0F})
    series = series * r + 1 / factorial;
  const Pack<float> power = hn::BitCast(
      Pack<float>::Tag(), hn::ShiftLeft<23>(hn::BitCast(Pack<std::uint32_t>::Tag(), shifted.lanes)));
  return choose(x < -87.3365F, Pack<float>(0), series * power);
}
inline Pack<double> exp_of_negative(Pack<double> x) { return exp(x); }

/// Eigen 3.4 treats a subnormal number as the smallest normal number, so subnormals are scaled up first.
template <class T>
Pack<T> log(Pack<T> x) {
  const auto subnormal = x < std::numeric_limits<T>::min();
  const Pack<T> shifted = from_eigen(to_eigen(choose(subnormal, x * T(0x1p64), x)).log());
  return choose(subnormal, shifted - T(64 * M_LN2), shifted);
}

}  // namespace tare::HWY_NAMESPACE
