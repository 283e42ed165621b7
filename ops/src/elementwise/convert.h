// Like functions.h, this includes nothing, so that generated kernels can use it too. It needs TARE_PORTABLE.
#pragma once

namespace tare {

/// A number as another type. Reals are truncated to integers, and saturate at the ends of int64, with NaN as
/// 0, so that no device is left to choose; narrower integers then wrap.
template <class To, class From>
TARE_PORTABLE To convert(From value) {
  constexpr long long most = 0x7FFF'FFFF'FFFF'FFFF;
  constexpr bool to_bool = static_cast<To>(2) == static_cast<To>(1);
  constexpr bool to_integer = static_cast<To>(0.5) == static_cast<To>(0);
  constexpr bool from_real = static_cast<double>(static_cast<From>(0.5)) == 0.5;
  if constexpr (to_bool) {
    return value != From(0);
  } else if constexpr (to_integer && from_real) {
    if (value >= From(0x1p63)) return static_cast<To>(most);
    if (value > From(-0x1p63)) return static_cast<To>(static_cast<long long>(value));
    return static_cast<To>(value < 0 ? -most - 1 : 0);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tare
