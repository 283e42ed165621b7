#include "planning/sizes.h"

#include <array>
#include <cmath>

#include "base/fail.h"

namespace tare::nn {
namespace {

struct Size {
  /// Caps of a few GiB are usually given in MiB.
  explicit Size(Bytes bytes)
      : bytes(static_cast<double>(bytes.count())),
        unit(bytes < 1_KiB    ? 0
             : bytes < 1_MiB  ? 1
             : bytes < 10_GiB ? 2
                              : 3) {}

  /// Returns the rounded size in bytes.
  double rounded(int digits, double (*round)(double)) const {
    const double step = std::pow(1024, unit);
    return round(bytes / step * std::pow(10, digits)) / std::pow(10, digits) * step;
  }
  std::string in_words(int digits, double (*round)(double)) const {
    constexpr std::array units = {"B", "KiB", "MiB", "GiB"};
    return text("{:.{}f} {}", rounded(digits, round) / std::pow(1024, unit), unit == 0 ? 0 : digits,
                units[unit]);
  }

  double bytes;
  int unit;
};

}  // namespace

NeedAndLimit need_and_limit(Bytes need, Bytes limit) {
  constexpr int most_digits = 10;  // Enough to show one byte in a GiB.
  const Size needed(need), allowed(limit);
  double (*const of_limit)(double) =
      need == limit ? +[](double x) { return std::ceil(x); } : +[](double x) { return std::round(x); };
  const auto up = [](double x) { return std::ceil(x); };
  int digits = 1;
  while (digits < most_digits && (needed.rounded(digits, up) <=> allowed.rounded(digits, of_limit)) !=
                                     (needed.bytes <=> allowed.bytes))
    ++digits;
  return {needed.in_words(digits, up), allowed.in_words(digits, of_limit)};
}

}  // namespace tare::nn
