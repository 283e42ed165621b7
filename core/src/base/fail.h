// Formatting for messages: `fail<ShapeError>("matmul: got {} and {}", a.shape(), b.shape())`. Patterns are
// fmt's, but fmt stays out of this header, which nearly every file includes and nvcc must compile.
#pragma once

#include <tare/core/error.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>

namespace tare {

/// One argument of a message: a number or text. Tare's own types are converted by their to_string().
struct Printable {
  enum class Kind : unsigned char { integer, unsigned_integer, real, words };

  template <class T>
  explicit Printable(const T& value) {
    if constexpr (std::is_integral_v<T>) {
      kind = std::is_signed_v<T> ? Kind::integer : Kind::unsigned_integer;
      integer = static_cast<long long>(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      kind = Kind::real;
      real = value;
    } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
      words = value;
    } else {
      words = to_string(value);
    }
  }

  Kind kind = Kind::words;
  long long integer = 0;
  double real = 0;
  std::string words;
};

TARE_BACK_END_API std::string format_text(std::string_view pattern, std::initializer_list<Printable> values);

template <class... Args>
std::string text(std::string_view pattern, const Args&... args) {
  return format_text(pattern, {Printable(args)...});
}

template <class E, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view pattern, const Args&... args) {
  throw E(text(pattern, args...));
}

/// Formats 60000 as "60,000".
std::string with_commas(long long count);

}  // namespace tare
