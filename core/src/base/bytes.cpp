#include <tare/core/bytes.h>

#include <array>
#include <ostream>

#include "base/fail.h"

namespace tare {

std::string to_string(Bytes bytes) {
  if (bytes < 1_KiB) return text("{} B", bytes.count());
  constexpr std::array units = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes.count()) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024; amount /= 1024) ++unit;
  return text("{:.1f} {}", amount, units[unit]);
}

std::ostream& operator<<(std::ostream& out, Bytes bytes) { return out << to_string(bytes); }

}  // namespace tare
