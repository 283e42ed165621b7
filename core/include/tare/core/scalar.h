// A C++ number that is passed to a tensor op. The width of its C++ type is ignored, so it never widens a
// tensor.
//
//   Tensor halves = full({3}, 0.5);   // float32, although 0.5 is a double
#pragma once

#include <tare/core/visibility.h>

#include <concepts>
#include <cstdint>
#include <string>

namespace tare {

/// A boolean, integer or floating-point argument of an op. Any C++ number converts to a Scalar implicitly.
class Scalar {
 public:
  /// The categories of C++ number that a Scalar tells apart.
  enum class Kind : std::uint8_t { boolean, integer, floating };

  Scalar() = default;
  template <std::integral T>
  Scalar(T value)
      : kind_(std::same_as<T, bool> ? Kind::boolean : Kind::integer),
        integer_(static_cast<std::int64_t>(value)),
        real_(static_cast<double>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : kind_(Kind::floating), real_(static_cast<double>(value)) {}

  /// Returns whether the value was given as a boolean, an integer or a floating-point number.
  Kind kind() const { return kind_; }

  /// Returns the value converted to `T`.
  template <class T>
  T as() const {
    return kind_ == Kind::floating ? static_cast<T>(real_) : static_cast<T>(integer_);
  }

 private:
  Kind kind_ = Kind::integer;
  std::int64_t integer_ = 0;
  double real_ = 0;
};

/// Formats the number. A boolean is written as 0 or 1.
TARE_API std::string to_string(Scalar value);

}  // namespace tare
