// Amounts of memory. They have their own type, so that they cannot be confused with counts or fractions.
//
//   std::cout << 1536_KiB;   // 1.5 MiB
#pragma once

#include <tare/core/visibility.h>

#include <compare>
#include <cstddef>
#include <iosfwd>
#include <string>

namespace tare {

/// A number of bytes. Write one with the literals `_B`, `_KiB`, `_MiB` and `_GiB`, as in `512_MiB`.
class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(std::size_t count) : count_(count) {}

  /// Returns the amount as a plain number of bytes.
  constexpr std::size_t count() const { return count_; }

  friend constexpr auto operator<=>(Bytes, Bytes) = default;
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return Bytes(a.count_ + b.count_); }
  /// Returns the difference, or zero if `b` is larger than `a`.
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return Bytes(a > b ? a.count_ - b.count_ : 0); }

 private:
  std::size_t count_ = 0;
};

inline namespace literals {
/// Literals for Bytes. The units are binary: `1_KiB` is 1,024 bytes.
constexpr Bytes operator""_B(unsigned long long n) { return Bytes(n); }
constexpr Bytes operator""_KiB(unsigned long long n) { return Bytes(n << 10U); }
constexpr Bytes operator""_MiB(unsigned long long n) { return Bytes(n << 20U); }
constexpr Bytes operator""_GiB(unsigned long long n) { return Bytes(n << 30U); }
}  // namespace literals

/// Formats an amount in a suitable binary unit, such as "1.5 MiB".
TARE_API std::string to_string(Bytes bytes);
TARE_API std::ostream& operator<<(std::ostream& out, Bytes bytes);

}  // namespace tare
