// The messages of onnx.proto, as far as Tare reads or writes them.
#pragma once

#include <tare/core/tensor.h>

#include <map>

namespace tare::onnx {

using Integers = std::vector<std::int64_t>;

/// Between Tare's types and the numbers of TensorProto.DataType.
std::optional<DType> dtype_of_code(std::int64_t code);
int code_of(DType dtype);
std::string name_of_code(std::int64_t code);

/// A tensor whose elements are in `values`, or else row by row in a file.
struct StoredTensor {
  DType dtype() const { return dtype_of_code(code).value(); }
  std::uint64_t bytes() const { return shape.elements() * size_of(dtype()); }
  /// On the host.
  Tensor read() const;
  double first_element() const;
  /// Into a tensor of its shape, with any strides, type and device. Only a part is in host memory at a time.
  void read_into(const Tensor& target) const;

  std::string name = {};
  std::int64_t code = 0;
  Shape shape = {};
  Tensor values = {};
  std::string path = {};
  std::uint64_t offset = 0;
  bool is_buffer = false;  ///< Tare wrote it, for a tensor that is not trained.
};

struct Graph;

struct Attribute {
  /// The numbers of AttributeProto.AttributeType. Tare reads no others.
  enum Type : std::uint8_t { other, real, integer, word, tensor, graph, reals, integers, words };

  std::string name = {};
  Type type = other;
  // A single number or word is a list of one.
  Integers integer_list = {};
  std::vector<double> real_list = {};
  std::vector<std::string> word_list = {};
  std::shared_ptr<StoredTensor> stored = {};
  std::shared_ptr<Graph> body = {};
};

struct Node {
  const Attribute* find(std::string_view attribute) const;

  std::string type = {}, name = {}, domain = {};
  std::vector<std::string> inputs = {}, outputs = {};  ///< An empty name stands for one that is left out.
  std::vector<Attribute> attributes = {};
  /// What PyTorch notes: the modules that the node is in, and the call that it came from.
  std::string torch_scopes = {}, torch_call = {};
};

struct Dimension {
  std::int64_t size = -1;  ///< Negative if it is symbolic or unknown.
  std::string symbol = {};
};

/// In place of an element type, for a sequence, a map or an optional.
inline constexpr std::int64_t no_tensor = -1;

struct ValueInfo {
  std::string name = {};
  std::int64_t code = 0;  ///< 0 if it is not stated.
  std::optional<std::vector<Dimension>> shape = {};
};

struct Graph {
  std::string name = {};
  std::vector<Node> nodes = {};
  std::vector<StoredTensor> initializers = {};
  std::vector<ValueInfo> inputs = {}, outputs = {};
  /// What PyTorch notes: its parameters and buffers, and for each constant that it folded, from what.
  std::string torch_signature = {};
  std::map<std::string, std::string> folded_from = {};
};

struct File {
  std::string producer = {};
  std::int64_t opset = 0;  ///< Of the standard domain.
  Graph graph = {};
  std::uint64_t bytes = 0;  ///< On disk, with its external data.
};

/// Checks the structure and the size of each tensor, but reads no large one.
File read_onnx(const std::string& path);
/// Initializers go to a second file if they take more than `most_inline_bytes`. A protobuf holds 2 GiB.
void write_onnx(const File& file, const std::string& path, std::uint64_t most_inline_bytes = 2'000'000'000);

}  // namespace tare::onnx
