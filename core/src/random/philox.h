// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, SC 2011). The nth number is a pure function of the key and n,
// so threads, devices and shards of a batch agree without sharing any state.
#pragma once

#include <cstdint>

#include "base/portable.h"

namespace tare {

struct RandomBlock {
  std::uint32_t word[4];
};

TARE_PORTABLE RandomBlock philox(std::uint64_t seed, std::uint64_t stream, std::uint64_t block) {
  using u32 = std::uint32_t;
  u32 a = u32(block), b = u32(block >> 32U), c = u32(stream), d = u32(stream >> 32U);
  u32 key0 = u32(seed), key1 = u32(seed >> 32U);
#ifndef __CUDACC__
#pragma GCC unroll 10  // So that a loop over blocks is vectorised.
#endif
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * a;
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * c;
    a = u32(second >> 32U) ^ b ^ key0;
    c = u32(first >> 32U) ^ d ^ key1;
    b = u32(second);
    d = u32(first);
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return {{a, b, c, d}};
}

/// Returns 64 random bits.
TARE_PORTABLE std::uint64_t philox64(std::uint64_t seed, std::uint64_t stream, std::uint64_t block) {
  const RandomBlock bits = philox(seed, stream, block);
  return std::uint64_t{bits.word[1]} << 32U | bits.word[0];
}

}  // namespace tare
