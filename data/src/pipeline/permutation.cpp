// A large permutation is a Feistel network over the next power of two, applied repeatedly until the result is
// in range. Such a network is biased when it has only a few bits, so a small permutation is a Fisher-Yates
// table.
#include "pipeline/permutation.h"

#include <bit>
#include <numeric>

#include "random/philox.h"

namespace tare::data {

Permutation::Permutation(std::int64_t size, std::uint64_t seed, std::uint64_t epoch) : size_(size) {
  if (size > UINT16_MAX + 1) {
    for (std::size_t i = 0; i < keys_.size(); ++i) keys_[i] = philox64(seed, epoch, i);
    return;
  }
  table_.resize(size);
  std::iota(table_.begin(), table_.end(), 0);
  for (std::size_t i = table_.size(); i > 1; --i)
    std::swap(table_[i - 1], table_[philox64(seed, epoch, i) % i]);
}

std::int64_t Permutation::operator()(std::int64_t position) const {
  if (!table_.empty()) return table_[position];
  const auto bits = static_cast<unsigned>(std::bit_width(size_ - 1));
  const unsigned low_bits = bits / 2, high_bits = bits - low_bits;
  const auto hash = [](std::uint64_t half, std::uint64_t key, unsigned width) {
    const std::uint64_t mixed = (half ^ key) * 0x9E3779B97F4A7C15;
    return (mixed ^ mixed >> 32U) * 0xD6E8FEB86659FD93 >> (64 - width);
  };
  auto x = static_cast<std::uint64_t>(position);
  do {
    std::uint64_t low = x & ((std::uint64_t{1} << low_bits) - 1), high = x >> low_bits;
    for (std::size_t round = 0; round < keys_.size(); round += 2) {
      low ^= hash(high, keys_[round], low_bits);
      high ^= hash(low, keys_[round + 1], high_bits);
    }
    x = high << low_bits | low;
  } while (x >= size_);
  return static_cast<std::int64_t>(x);
}

}  // namespace tare::data
