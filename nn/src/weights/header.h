// The start of a safetensors file: a 64-bit length, then that much JSON. See docs/weights.md.
#pragma once

#include <tare/nn/weights.h>

#include "weights/files.h"

namespace tare::nn {

struct Header {
  WeightsInfo info;
  std::vector<std::uint64_t> offsets;  ///< Of each of info.tensors, from the start of the file.
  std::optional<Layout> layout;        ///< If the file states it.
};

/// Checks that the tensors fill the rest of the file exactly, so each can then be read as it is described.
Header read_header(const SourceFile& file);

/// What goes before these tensors, which then follow in this order.
std::string encode_header(const std::vector<TensorInfo>& tensors, const SaveOptions& options);

inline std::string to_string(Layout layout) { return layout == Layout::tare ? "tare" : "pytorch"; }

}  // namespace tare::nn
