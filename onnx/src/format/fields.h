// The field numbers of onnx.proto.
#pragma once

#include <cstdint>
#include <string_view>

namespace tare::onnx::field {

// NOLINTBEGIN(performance-enum-size): protozero takes a tag as 32 bits.
namespace model {
enum : std::uint32_t { ir_version = 1, producer = 2, graph = 7, opset = 8 };
}
namespace opset {
enum : std::uint32_t { domain = 1, version = 2 };
}
namespace graph {
enum : std::uint32_t {
  node = 1,
  name = 2,
  initializer = 5,
  input = 11,
  output = 12,
  value_info = 13,
  sparse = 15,
  metadata = 16
};
}
namespace node {
enum : std::uint32_t { input = 1, output = 2, name = 3, type = 4, attribute = 5, domain = 7, metadata = 9 };
}
namespace attribute {
enum : std::uint32_t { name = 1, real, integer, word, tensor, graph, reals, integers, words, type = 20 };
}
namespace tensor {
enum : std::uint32_t {
  dims = 1,
  type,
  segment,
  floats,
  int32s,
  strings,
  int64s,
  name,
  raw,
  doubles,
  doc = 12,
  external,
  location
};
}
namespace value {
enum : std::uint32_t { name = 1, type = 2, metadata = 4 };
}
/// The fields of TypeProto and its nested messages.
namespace type {
enum : std::uint32_t {
  tensor = 1,
  denotation = 6,
  element = 1,
  shape = 2,
  dimension = 1,
  size = 1,
  symbol = 2
};
}
namespace entry {
enum : std::uint32_t { key = 1, value = 2 };
}
// NOLINTEND(performance-enum-size)

// The metadata keys that PyTorch's exporter writes.
inline constexpr std::string_view torch_signature = "pkg.torch.export.ExportedProgram.graph_signature";
inline constexpr std::string_view torch_scopes = "pkg.torch.onnx.name_scopes";
inline constexpr std::string_view torch_call = "pkg.torch.onnx.fx_node";
inline constexpr std::string_view folded_from = "pkg.onnxscript.optimizer.folded_from";

/// The doc_string by which Tare marks an initializer that is not to be trained.
inline constexpr std::string_view buffer_note = "buffer";

}  // namespace tare::onnx::field
