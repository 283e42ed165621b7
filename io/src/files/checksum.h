#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "files/files.h"

namespace tare {

/// The CRC-32 of zip and PNG, going on from that of the bytes before.
std::uint32_t crc32_of(std::span<const std::byte> bytes, std::uint32_t so_far = 0);
/// The same, on another core while `transfer` writes them to a file. It throws what that does.
std::uint32_t crc32_during(std::span<const std::byte> bytes, std::uint32_t so_far,
                           const std::function<void()>& transfer);
/// The same for `count` bytes of a file.
std::uint32_t crc32_of(const SourceFile& file, std::uint64_t offset, std::uint64_t count,
                       std::uint32_t so_far = 0);

}  // namespace tare
