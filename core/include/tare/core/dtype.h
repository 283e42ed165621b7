// The element types of tensors, such as `tare::float32`.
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

/// The element type of a tensor. The default is `float32`.
///
/// An op on an integer tensor and a floating-point tensor uses the floating-point type. Two different
/// floating-point types do not mix without Tensor::to(), except under a mixed PrecisionPolicy. A C++ number
/// never widens a tensor.
enum class DType : std::uint8_t { float32, float64, bfloat16, float16, int32, int64, uint8, boolean };
using enum DType;

/// Returns whether `dtype` is one of the four floating-point types.
constexpr bool is_floating(DType dtype) {
  return dtype == float32 || dtype == float64 || dtype == bfloat16 || dtype == float16;
}

/// Returns the size of one element in bytes.
constexpr std::size_t size_of(DType dtype) {
  if (dtype == float64 || dtype == int64) return 8;
  if (dtype == float32 || dtype == int32) return 4;
  return is_floating(dtype) ? 2 : 1;
}

/// Formats a type as its name, such as "float32". `boolean` is written "bool".
TARE_API std::string to_string(DType dtype);
TARE_API std::ostream& operator<<(std::ostream& out, DType dtype);

/// A C++ type that a tensor can be made from and copied to.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, bool> ||
                  std::same_as<T, std::uint8_t> || (std::signed_integral<T> && sizeof(T) >= 4);

/// The DType that corresponds to the C++ type `T`. For example, `dtype_of<float>` is `float32`.
template <Element T>
inline constexpr DType dtype_of = std::same_as<T, bool>    ? boolean
                                  : std::floating_point<T> ? (sizeof(T) == 4 ? float32 : float64)
                                  : sizeof(T) == 1         ? uint8
                                  : sizeof(T) == 4         ? int32
                                                           : int64;

}  // namespace tare
