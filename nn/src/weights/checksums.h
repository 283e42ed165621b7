// A checkpoint's last tensor holds the CRC-32 of all that comes before its tensors, and then of each of them.
#pragma once

#include "weights/header.h"

namespace tare::nn {

/// It follows `count` others.
TensorInfo checksums_tensor(std::size_t count);
std::uint32_t add_to_checksum(std::uint32_t so_far, std::span<const std::byte> bytes);

/// Reads the whole file.
void verify_checksums(const SourceFile& file, const Header& header);

}  // namespace tare::nn
