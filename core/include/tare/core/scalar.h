// A C++ number on its way into a tensor op. It has no width of its own, so it never widens a tensor.
//
//   Tensor halves = full({3}, 0.5);   // float32, although 0.5 is a double
#pragma once

#include <tare/core/visibility.h>

#include <concepts>
#include <cstdint>
#include <string>

namespace tare {

class Scalar {
 public:
  enum class Kind : std::uint8_t { boolean, integer, floating };

  Scalar() = default;
  template <std::integral T>
  Scalar(T value)
      : kind_(std::same_as<T, bool> ? Kind::boolean : Kind::integer),
        integer_(static_cast<std::int64_t>(value)),
        real_(static_cast<double>(value)) {}
  template <std::floating_point T>
  Scalar(T value) : kind_(Kind::floating), real_(static_cast<double>(value)) {}

  Kind kind() const { return kind_; }

  template <class T>
  T as() const {
    return kind_ == Kind::floating ? static_cast<T>(real_) : static_cast<T>(integer_);
  }

 private:
  Kind kind_ = Kind::integer;
  std::int64_t integer_ = 0;
  double real_ = 0;
};

TARE_API std::string to_string(Scalar value);

}  // namespace tare
