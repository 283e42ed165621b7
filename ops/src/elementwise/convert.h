// Type conversion for all devices. Like functions.h, this includes nothing, so that generated kernels can use
// it. TARE_PORTABLE must be defined first.
#pragma once

namespace tare {

/// Converts a number to another type, with the same result on every device. Floating-point numbers are
/// truncated to integers, saturating at the limits of int64, and NaN becomes 0. Narrower integer types then
/// wrap.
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
