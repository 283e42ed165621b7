// The random numbers of one element, as map() and generators are handed them.
//
//   if (random.chance(0.5)) wave = wave * random.uniform(0.8, 1.2);
//
// It also serves as the generator of the standard library's distributions.
#pragma once

#include <tare/core/visibility.h>

#include <cstdint>

namespace tare::data {

class TARE_API Random {
 public:
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : seed_(seed), stream_(stream) {}

  /// From `low` up to, but not including, `high`.
  double uniform(double low = 0, double high = 1);
  std::int64_t integer(std::int64_t low, std::int64_t high);
  double normal(double mean = 0, double deviation = 1);
  bool chance(double probability) { return uniform() < probability; }

  using result_type = std::uint64_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }
  result_type operator()();

  /// How many numbers it has given.
  std::uint64_t draws() const { return draws_; }

 private:
  std::uint64_t seed_, stream_, draws_ = 0;
};

}  // namespace tare::data
