#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tare::data {

/// A random order of 0 to size - 1 that takes the same little memory at any size. std::shuffle would give
/// another order with another standard library.
class Permutation {
 public:
  Permutation(std::int64_t size, std::uint64_t seed, std::uint64_t epoch);
  std::int64_t operator()(std::int64_t position) const;

 private:
  std::uint64_t size_;
  std::vector<std::uint16_t> table_;  // Of a small one.
  std::array<std::uint64_t, 8> keys_{};
};

}  // namespace tare::data
