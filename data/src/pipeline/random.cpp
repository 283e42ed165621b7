#include <tare/data/random.h>

#include <cmath>
#include <numbers>

#include "base/fail.h"
#include "random/philox.h"

namespace tare::data {

Random::result_type Random::operator()() { return philox64(seed_, stream_, draws_++); }

double Random::uniform(double low, double high) {
  return low + (high - low) * static_cast<double>((*this)() >> 11U) * 0x1p-53;
}

std::int64_t Random::integer(std::int64_t low, std::int64_t high) {
  if (low >= high)
    fail<ValueError>("Random: there is no integer from {} up to, but not including, {}", low, high);
  const auto first = static_cast<std::uint64_t>(low);
  const std::uint64_t count = static_cast<std::uint64_t>(high) - first;
  std::uint64_t bits = (*this)();
  while (bits < -count % count) bits = (*this)();  // Rejection avoids modulo bias.
  return static_cast<std::int64_t>(first + bits % count);
}

double Random::normal(double mean, double deviation) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return mean + deviation * radius * std::cos(2 * std::numbers::pi * uniform());
}

}  // namespace tare::data
