// The start of a safetensors file: a 64-bit length, then that much JSON. See docs/reference/formats.md.
#pragma once

#include <tare/nn/weights.h>

#include <set>

#include "files/files.h"
#include "formats/elements.h"

namespace tare::nn {

/// The prefix of Tare's own metadata keys, and of the tensors that only a checkpoint has.
inline constexpr std::string_view reserved_prefix = "tare.";

/// Where and how a tensor lies in its file.
struct Extent {
  std::uint64_t offset = 0, bytes = 0;          ///< From the start of the file.
  std::optional<data::Encoding> encoding = {};  ///< Absent for a type that Tare does not compute with.
  std::optional<std::uint32_t> checksum = {};
  std::size_t shard = 0;
};

struct Header {
  WeightsInfo info = {};
  std::vector<Extent> extents = {};             ///< One for each of info.tensors.
  std::optional<Layout> layout = {};            ///< If the file states it.
  std::set<std::string> in_pytorch_order = {};  ///< See Note [Flattened features].
  bool is_checkpoint = false;
  bool is_from_tare = false;
};

/// Reads the header, and checks that the tensors fill the rest of the file exactly. Each tensor can then be
/// read as described.
Header read_header(const SourceFile& file);

/// Returns the header for these tensors, which must then be written in this order. In a weights file's
/// header, the checksums are still blank.
std::string encode_header(const std::vector<TensorInfo>& tensors, const SaveOptions& options,
                          bool is_checkpoint = false, const std::set<std::string>& in_pytorch_order = {});

inline std::string to_string(Layout layout) { return layout == Layout::tare ? "tare" : "pytorch"; }

}  // namespace tare::nn
