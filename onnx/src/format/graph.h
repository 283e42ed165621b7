// Structs for the messages of onnx.proto, with only the fields that Tare reads or writes.
#pragma once

#include <tare/core/tensor.h>

#include <map>

namespace tare::onnx {

using Integers = std::vector<std::int64_t>;

/// These functions convert between Tare's types and the codes of TensorProto.DataType.
std::optional<DType> dtype_of_code(std::int64_t code);
int code_of(DType dtype);
std::string name_of_code(std::int64_t code);

/// A tensor whose elements are either in `values`, or in row-major order at `offset` in the file `path`.
struct StoredTensor {
  DType dtype() const { return dtype_of_code(code).value(); }
  std::uint64_t bytes() const { return shape.elements() * size_of(dtype()); }
  /// Reads the whole tensor into CPU memory.
  Tensor read() const;
  double first_element() const;
  /// Reads into `target`, which has the same shape but may have any strides, type and device. A large tensor
  /// is read in pieces, so it is never all in CPU memory.
  void read_into(const Tensor& target) const;

  std::string name = {};
  std::int64_t code = 0;
  Shape shape = {};
  Tensor values = {};
  std::string path = {};
  std::uint64_t offset = 0;
  bool is_buffer = false;  ///< Set if Tare's exporter marked the tensor as not trainable.
};

struct Graph;

struct Attribute {
  /// The numbers of AttributeProto.AttributeType. Tare reads no others.
  enum Type : std::uint8_t { other, real, integer, word, tensor, graph, reals, integers, words };

  std::string name = {};
  Type type = other;
  // A single number or string is stored as a list of one element.
  Integers integer_list = {};
  std::vector<double> real_list = {};
  std::vector<std::string> word_list = {};
  std::shared_ptr<StoredTensor> stored = {};
  std::shared_ptr<Graph> body = {};
};

struct Node {
  const Attribute* find(std::string_view attribute) const;

  std::string type = {}, name = {}, domain = {};
  std::vector<std::string> inputs = {}, outputs = {};  ///< An empty name marks an omitted input or output.
  std::vector<Attribute> attributes = {};
  /// PyTorch's metadata: the modules that contain the node, and the call that the node came from.
  std::string torch_scopes = {}, torch_call = {};
};

struct Dimension {
  std::int64_t size = -1;  ///< Negative if it is symbolic or unknown.
  std::string symbol = {};
};

/// The type code that Tare uses for a sequence, a map or an optional.
inline constexpr std::int64_t no_tensor = -1;

struct ValueInfo {
  std::string name = {};
  std::int64_t code = 0;  ///< The element type, or 0 if the file does not state it.
  std::optional<std::vector<Dimension>> shape = {};
};

struct Graph {
  std::string name = {};
  std::vector<Node> nodes = {};
  std::vector<StoredTensor> initializers = {};
  std::vector<ValueInfo> inputs = {}, outputs = {};
  /// PyTorch's metadata: the model's parameters and buffers, and the source tensors of each folded constant.
  std::string torch_signature = {};
  std::map<std::string, std::string> folded_from = {};
};

struct File {
  std::string producer = {};
  std::int64_t opset = 0;  ///< The opset of the standard domain.
  Graph graph = {};
  std::uint64_t bytes = 0;  ///< The size on disk, including external data.
};

/// Parses a file, and validates its structure and each tensor's size. Raw and external data stay on disk.
File read_onnx(const std::string& path);
/// Writes a file. If the initializers exceed `most_inline_bytes`, they go to a second file, because a
/// protobuf message is limited to 2 GiB.
void write_onnx(const File& file, const std::string& path, std::uint64_t most_inline_bytes = 2'000'000'000);

}  // namespace tare::onnx
