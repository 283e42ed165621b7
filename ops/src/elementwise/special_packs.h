// The rest of the CPU's vocabulary for functions.h. It is apart from pack.h since Eigen's special functions
// are slow to compile, and only the tile functions need them.
#pragma once

#include <unsupported/Eigen/SpecialFunctions>

#include "base/portable.h"
#include "common/pack.h"

namespace tare::fn {

using std::fmod, std::rint;

template <class T>
TARE_PORTABLE T floored_remainder(T a, T b);
template <class T>
TARE_PORTABLE T floored_quotient(T a, T b);

template <class T>
Pack<T> floored_remainder(Pack<T> a, Pack<T> b) {
  for (int i = 0; i < Pack<T>::size; ++i) a.lanes[i] = floored_remainder<T>(a.lanes[i], b.lanes[i]);
  return a;
}

template <class T>
Pack<T> floored_quotient(Pack<T> a, Pack<T> b) {
  for (int i = 0; i < Pack<T>::size; ++i) a.lanes[i] = floored_quotient<T>(a.lanes[i], b.lanes[i]);
  return a;
}

inline Pack<double> erf(Pack<double> x) {
  return each_lane(x, [](double v) { return std::erf(v); });
}

/// Eigen's approximation may overshoot 1 by a rounding error, and loses NaN.
inline Pack<float> erf(Pack<float> x) {
  const Pack<float> y = from_eigen(to_eigen(x).erf()), one = 1;
  return choose(x != x, x, choose(y > one, one, choose(y < -one, -one, y)));
}

/// std::lgamma writes the sign to a global variable, on which threads would race.
template <class T>
Pack<T> lgamma(Pack<T> x) {
  return each_lane(x, [](T v) {
    int sign = 0;
    return static_cast<T>(::lgamma_r(v, &sign));
  });
}

}  // namespace tare::fn
