// An amount of memory, as a type of its own so that it is never taken for a count or a fraction.
//
//   std::cout << 1536_KiB;   // 1.5 MiB
#pragma once

#include <tare/core/visibility.h>

#include <compare>
#include <cstddef>
#include <iosfwd>
#include <string>

namespace tare {

class Bytes {
 public:
  constexpr Bytes() = default;
  constexpr explicit Bytes(std::size_t count) : count_(count) {}

  constexpr std::size_t count() const { return count_; }

  friend constexpr auto operator<=>(Bytes, Bytes) = default;
  friend constexpr Bytes operator+(Bytes a, Bytes b) { return Bytes(a.count_ + b.count_); }
  /// Stops at zero.
  friend constexpr Bytes operator-(Bytes a, Bytes b) { return Bytes(a > b ? a.count_ - b.count_ : 0); }

 private:
  std::size_t count_ = 0;
};

inline namespace literals {
constexpr Bytes operator""_B(unsigned long long n) { return Bytes(n); }
constexpr Bytes operator""_KiB(unsigned long long n) { return Bytes(n << 10U); }
constexpr Bytes operator""_MiB(unsigned long long n) { return Bytes(n << 20U); }
constexpr Bytes operator""_GiB(unsigned long long n) { return Bytes(n << 30U); }
}  // namespace literals

TARE_API std::string to_string(Bytes bytes);
TARE_API std::ostream& operator<<(std::ostream& out, Bytes bytes);

}  // namespace tare
