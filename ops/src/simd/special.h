// The remaining SIMD functions that functions.h needs. They are separate from math.h because Eigen's special
// functions are slow to compile, and only the tile functions need them.
#pragma once

#include <unsupported/Eigen/SpecialFunctions>

#include "base/portable.h"
#include "simd/math.h"

namespace tare::fn {

using std::fmod, std::rint;

template <class T>
TARE_PORTABLE T floored_remainder(T a, T b);
template <class T>
TARE_PORTABLE T floored_quotient(T a, T b);

}  // namespace tare::fn

namespace tare::HWY_NAMESPACE {

template <class T, class Function>
Pack<T> each_lane(Pack<T> a, Pack<T> b, Function function) {
  T left[Pack<T>::size], right[Pack<T>::size];
  a.store(left);
  b.store(right);
  for (int i = 0; i < Pack<T>::size; ++i) left[i] = function(left[i], right[i]);
  return Pack<T>::load(left);
}

template <class T>
Pack<T> floored_remainder(Pack<T> a, Pack<T> b) {
  return each_lane(a, b, [](T x, T y) { return fn::floored_remainder(x, y); });
}

template <class T>
Pack<T> floored_quotient(Pack<T> a, Pack<T> b) {
  return each_lane(a, b, [](T x, T y) { return fn::floored_quotient(x, y); });
}

inline Pack<double> erf(Pack<double> x) {
  return each_lane(x, x, [](double v, double) { return std::erf(v); });
}

/// Eigen's approximation may overshoot 1 by a rounding error, and loses NaN.
inline Pack<float> erf(Pack<float> x) {
  const Pack<float> y = from_eigen(to_eigen(x).erf()), one = 1;
  return choose(x != x, x, choose(y > one, one, choose(y < -one, -one, y)));
}

/// std::lgamma writes the sign to a global variable, on which threads would race.
template <class T>
Pack<T> lgamma(Pack<T> x) {
  return each_lane(x, x, [](T v, T) {
    int sign = 0;
    return static_cast<T>(::lgamma_r(v, &sign));
  });
}

}  // namespace tare::HWY_NAMESPACE
