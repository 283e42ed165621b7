// The CRC-32 of a file's header, and then of each tensor. A checkpoint has them in its last tensor. Other
// tools would take such a tensor for a weight, so a weights file has them at the start of its metadata. See
// docs/reference/formats.md.
#pragma once

#include <span>

#include "weights/header.h"

namespace tare::nn {

/// Of a checkpoint. It follows `count` others.
TensorInfo checksums_tensor(std::size_t count);
/// How the JSON of a weights file with `count` tensors starts, until write_checksums() fills it in.
std::string blank_checksums(std::size_t count);

/// Once `header` and then tensors with these checksums have been written.
void write_checksums(const ReplacementFile& file, std::string_view header,
                     std::vector<std::uint32_t> checksums, bool is_checkpoint);
/// Verifies the header, and gives its tensors their checksums, if the file has any.
void read_checksums(const SourceFile& file, Header& header);

}  // namespace tare::nn
