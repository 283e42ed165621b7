// The start of a safetensors file: a 64-bit length, then that much JSON. See docs/weights.md.
#pragma once

#include <tare/nn/weights.h>

#include "files/files.h"

namespace tare::nn {

using data::ReplacementFile;
using data::SourceFile;

/// Of metadata keys, and of the tensors that only a checkpoint has.
inline constexpr std::string_view reserved_prefix = "tare.";

struct Header {
  WeightsInfo info = {};
  std::vector<std::uint64_t> offsets = {};  ///< Of each of info.tensors, from the start of the file.
  std::optional<Layout> layout = {};        ///< If the file states it.
  bool is_checkpoint = false;
};

/// Checks that the tensors fill the rest of the file exactly, so each can then be read as it is described.
Header read_header(const SourceFile& file);

/// What goes before these tensors, which then follow in this order.
std::string encode_header(const std::vector<TensorInfo>& tensors, const SaveOptions& options,
                          bool is_checkpoint = false);

inline std::string to_string(Layout layout) { return layout == Layout::tare ? "tare" : "pytorch"; }

}  // namespace tare::nn
