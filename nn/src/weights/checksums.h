// A file's checksums are the CRC-32 of its header, followed by that of each tensor. A checkpoint stores them
// as its last tensor. A weights file stores them at the start of its metadata, because other tools would
// mistake such a tensor for a weight. See docs/reference/formats.md.
#pragma once

#include <span>

#include "weights/header.h"

namespace tare::nn {

/// Describes the checksum tensor of a checkpoint that has `count` other tensors.
TensorInfo checksums_tensor(std::size_t count);
/// Returns the start of the JSON header for a weights file with `count` tensors. write_checksums() fills in
/// its blank checksums.
std::string blank_checksums(std::size_t count);

/// Writes the checksums. Call it after writing `header` and the tensors that `checksums` belong to.
void write_checksums(const ReplacementFile& file, std::string_view header,
                     std::vector<std::uint32_t> checksums, bool is_checkpoint);
/// If the file has checksums, verifies the header and stores each tensor's checksum in `header`.
void read_checksums(const SourceFile& file, Header& header);

}  // namespace tare::nn
