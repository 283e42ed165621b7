// The random number generator that Dataset::map() and generate() pass to your function for each element.
//
//   if (random.chance(0.5)) wave = wave * random.uniform(0.8, 1.2);
//
// A Random also works as the generator of the standard library's distributions.
#pragma once

#include <tare/core/visibility.h>

#include <cstdint>

namespace tare::data {

/// A small counter-based random number generator.
class TARE_API Random {
 public:
  /// Creates a generator. Different values of `stream` give independent sequences from the same seed.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : seed_(seed), stream_(stream) {}

  /// Returns a uniform random number from `low` up to, but not including, `high`.
  double uniform(double low = 0, double high = 1);
  /// Returns a uniform random integer from `low` up to, but not including, `high`.
  std::int64_t integer(std::int64_t low, std::int64_t high);
  /// Returns a normally distributed number with the given mean and standard deviation.
  double normal(double mean = 0, double deviation = 1);
  /// Returns true with the given probability.
  bool chance(double probability) { return uniform() < probability; }

  using result_type = std::uint64_t;
  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return UINT64_MAX; }
  /// Returns 64 random bits.
  result_type operator()();

  /// Returns how many 64-bit values have been drawn so far.
  std::uint64_t draws() const { return draws_; }

 private:
  std::uint64_t seed_, stream_, draws_ = 0;
};

}  // namespace tare::data
