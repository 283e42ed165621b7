#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace tare::data {

/// A random permutation of 0 to size - 1 that needs at most 128 KiB for any size. std::shuffle is not used,
/// because its order depends on the standard library.
class Permutation {
 public:
  Permutation(std::int64_t size, std::uint64_t seed, std::uint64_t epoch);
  std::int64_t operator()(std::int64_t position) const;

 private:
  std::uint64_t size_;
  std::vector<std::uint16_t> table_;  // Used only for small sizes.
  std::array<std::uint64_t, 8> keys_{};
};

}  // namespace tare::data
