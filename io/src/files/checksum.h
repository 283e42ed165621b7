// CRC-32 checksums of memory and files.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "files/files.h"

namespace tare {

/// Returns the CRC-32 of `bytes`, as zip and PNG define it. `so_far` is the CRC of the preceding bytes.
std::uint32_t crc32_of(std::span<const std::byte> bytes, std::uint32_t so_far = 0);
/// Computes crc32_of(bytes) on another core while `transfer` writes those bytes to a file. Rethrows any
/// exception from `transfer`.
std::uint32_t crc32_during(std::span<const std::byte> bytes, std::uint32_t so_far,
                           const std::function<void()>& transfer);
/// Returns the CRC-32 of `count` bytes of a file.
std::uint32_t crc32_of(const SourceFile& file, std::uint64_t offset, std::uint64_t count,
                       std::uint32_t so_far = 0);

}  // namespace tare
