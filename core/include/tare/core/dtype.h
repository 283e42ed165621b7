// Element types. `tare::float32` and its siblings name them; `dtype_of<T>` maps a C++ type to one.
//
//   Tensor labels = zeros({64}, {.dtype = int64}), as_reals = labels.to(float32);
#pragma once

#include <tare/core/visibility.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>

namespace tare {

enum class DType : std::uint8_t { float32, float64, bfloat16, float16, int32, int64, uint8, boolean };
using enum DType;

constexpr bool is_floating(DType dtype) {
  return dtype == float32 || dtype == float64 || dtype == bfloat16 || dtype == float16;
}

/// Bytes in one element.
constexpr std::size_t size_of(DType dtype) {
  if (dtype == float64 || dtype == int64) return 8;
  if (dtype == float32 || dtype == int32) return 4;
  return is_floating(dtype) ? 2 : 1;
}

TARE_API std::string to_string(DType dtype);
TARE_API std::ostream& operator<<(std::ostream& out, DType dtype);

/// A C++ type that a tensor can be made from and copied to.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, bool> ||
                  std::same_as<T, std::uint8_t> || (std::signed_integral<T> && sizeof(T) >= 4);

template <Element T>
inline constexpr DType dtype_of = std::same_as<T, bool>    ? boolean
                                  : std::floating_point<T> ? (sizeof(T) == 4 ? float32 : float64)
                                  : sizeof(T) == 1         ? uint8
                                  : sizeof(T) == 4         ? int32
                                                           : int64;

}  // namespace tare
