// Parses an ONNX file into a Graph. Nothing in the file is trusted.
#include <tare/core/op.h>

#include <charconv>
#include <filesystem>
#include <protozero/pbf_reader.hpp>

#include "base/fail.h"
#include "base/owner.h"
#include "files/files.h"
#include "format/fields.h"
#include "format/graph.h"

namespace tare::onnx {
namespace {

using Message = protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;
namespace fs = std::filesystem;

class Reader {
 public:
  Reader(const std::string& path, std::string_view all) : path_(path), start_(all.begin()) {}

  File model(Message message) {
    File file;
    bool has_graph = false;
    while (message.next()) {
      switch (message.tag()) {
        case field::model::producer: file.producer = word(message); break;
        case field::model::opset: opset(inner(message), file); break;
        case field::model::graph:
          has_graph = true;
          graph(inner(message), file.graph, 0);
          break;
        default: message.skip();
      }
    }
    if (!has_graph) damaged("it has no graph");
    for (const auto& [name, bytes] : external_files_) file.bytes += bytes;
    return file;
  }

  [[noreturn]] void damaged(std::string_view why) const {
    fail<FileError>("{}: this is not an ONNX model, or it is damaged: {}", path_, why);
  }

 private:
  /// Limits on the nesting of If and Loop, and on the memory for everything but the tensors' elements. The
  /// memory needs a limit because two bytes in a file can expand into a whole Node.
  static constexpr int most_depth = 16;
  static constexpr std::size_t most_bytes = 256 << 20;

  void charge(std::size_t bytes) {
    charged_ += bytes;
    if (charged_ > most_bytes)
      fail<FileError>("{}: the graph without its weights takes more than {}", path_, Bytes(most_bytes));
  }
  template <class T>
  T& append(std::vector<T>& list) {
    charge(2 * sizeof(T));
    return list.emplace_back();
  }

  void require_wire(const Message& message, Wire wire) const {
    if (message.wire_type() != wire) damaged("a field has the wrong type");
  }
  protozero::data_view bytes(Message& message) const {
    require_wire(message, Wire::length_delimited);
    return message.get_view();
  }
  Message inner(Message& message) const { return Message(bytes(message)); }
  std::string word(Message& message) {
    const protozero::data_view view = bytes(message);
    charge(view.size());
    return view.to_string();
  }
  std::int64_t integer(Message& message) const {
    require_wire(message, Wire::varint);
    return message.get_int64();
  }
  /// A repeated field of numbers may be packed or not.
  template <class Take>
  void integers(Message& message, const Take& take) const {
    if (message.wire_type() != Wire::length_delimited) return take(integer(message));
    for (const std::int64_t value : message.get_packed_int64()) take(value);
  }
  template <class Real>
  std::string_view reals(Message& message, Real& single) const {
    if (message.wire_type() == Wire::length_delimited) {
      const protozero::data_view packed = message.get_view();
      if (packed.size() % sizeof(Real) != 0) damaged("a list of numbers is cut short");
      return {packed.data(), packed.size()};
    }
    require_wire(message, sizeof(Real) == 4 ? Wire::fixed32 : Wire::fixed64);
    single = sizeof(Real) == 4 ? message.get_float() : message.get_double();
    return {reinterpret_cast<const char*>(&single), sizeof(Real)};
  }
  /// Returns the key and value of a StringStringEntryProto, as views into the mapped file.
  std::pair<std::string_view, std::string_view> entry(Message message) const {
    std::pair<std::string_view, std::string_view> pair;
    while (message.next()) {
      const bool is_key = message.tag() == field::entry::key;
      const protozero::data_view view = bytes(message);
      (is_key ? pair.first : pair.second) = {view.data(), view.size()};
    }
    return pair;
  }
  void keep_entry(std::pair<std::string_view, std::string_view> pair, std::string_view key,
                  std::string& value) {
    if (pair.first != key) return;
    charge(pair.second.size());
    value = pair.second;
  }

  void opset(Message message, File& file) {
    std::string domain;
    std::int64_t version = 0;
    while (message.next()) {
      switch (message.tag()) {
        case field::opset::domain: domain = word(message); break;
        case field::opset::version: version = integer(message); break;
        default: message.skip();
      }
    }
    if (domain.empty() || domain == "ai.onnx") file.opset = version;
  }

  void graph(Message message, Graph& graph, int depth) {
    if (depth > most_depth) fail<FileError>("{}: its graphs are nested more than {} deep", path_, most_depth);
    while (message.next()) {
      switch (message.tag()) {
        case field::graph::node: node(inner(message), append(graph.nodes), depth); break;
        case field::graph::initializer: tensor(inner(message), append(graph.initializers)); break;
        case field::graph::input: append(graph.inputs) = value(inner(message), graph); break;
        case field::graph::output: append(graph.outputs) = value(inner(message), graph); break;
        case field::graph::value_info: value(inner(message), graph); break;
        case field::graph::sparse: fail<FileError>("{}: Tare does not read sparse initializers", path_);
        case field::graph::metadata:
          keep_entry(entry(inner(message)), field::torch_signature, graph.torch_signature);
          break;
        default: message.skip();
      }
    }
  }

  void node(Message message, Node& node, int depth) {
    while (message.next()) {
      switch (message.tag()) {
        case field::node::input: append(node.inputs) = word(message); break;
        case field::node::output: append(node.outputs) = word(message); break;
        case field::node::name: node.name = word(message); break;
        case field::node::type: node.type = word(message); break;
        case field::node::domain: node.domain = word(message); break;
        case field::node::attribute: attribute(inner(message), append(node.attributes), depth); break;
        case field::node::metadata: {
          const auto pair = entry(inner(message));
          keep_entry(pair, field::torch_scopes, node.torch_scopes);
          keep_entry(pair, field::torch_call, node.torch_call);
          break;
        }
        default: message.skip();
      }
    }
    if (node.domain == "ai.onnx") node.domain.clear();
  }

  void attribute(Message message, Attribute& to, int depth) {
    namespace f = field::attribute;
    while (message.next()) {
      switch (message.tag()) {
        case f::name: to.name = word(message); break;
        case f::type: {
          const std::int64_t type = integer(message);
          to.type =
              type > 0 && type <= Attribute::words ? static_cast<Attribute::Type>(type) : Attribute::other;
          break;
        }
        case f::integer:
        case f::integers:
          integers(message, [&](std::int64_t value) { append(to.integer_list) = value; });
          break;
        case f::word:
        case f::words: append(to.word_list) = word(message); break;
        case f::real:
        case f::reals: {
          float value = 0;
          for (std::string_view all = reals(message, value); !all.empty(); all.remove_prefix(sizeof(float))) {
            std::memmove(&value, all.data(), sizeof(float));
            append(to.real_list) = value;
          }
          break;
        }
        case f::tensor:
          charge(sizeof(StoredTensor));
          tensor(inner(message), *(to.stored = std::make_shared<StoredTensor>()));
          break;
        case f::graph:
          charge(sizeof(Graph));
          graph(inner(message), *(to.body = std::make_shared<Graph>()), depth + 1);
          break;
        default: message.skip();
      }
    }
    // Some writers leave out a value that is the default of its type.
    if (to.type == Attribute::integer) to.integer_list.resize(1);
    if (to.type == Attribute::real) to.real_list.resize(1);
    if (to.type == Attribute::word) to.word_list.resize(1);
    if ((to.type == Attribute::tensor) != (to.stored != nullptr) ||
        (to.type == Attribute::graph) != (to.body != nullptr))
      damaged(text("the attribute '{}' is not of the type that it states", to.name));
  }

  ValueInfo value(Message message, Graph& graph) {
    ValueInfo info;
    std::string folded_from;
    while (message.next()) {
      switch (message.tag()) {
        case field::value::name: info.name = word(message); break;
        case field::value::metadata:
          keep_entry(entry(inner(message)), field::folded_from, folded_from);
          break;
        case field::value::type:
          for (Message type = inner(message); type.next();) {
            if (type.tag() != field::type::denotation) info.code = no_tensor;
            type.tag() == field::type::tensor ? tensor_type(inner(type), info) : type.skip();
          }
          break;
        default: message.skip();
      }
    }
    if (!folded_from.empty()) graph.folded_from[info.name] = folded_from;
    return info;
  }

  void tensor_type(Message message, ValueInfo& info) {
    while (message.next()) {
      if (message.tag() == field::type::element) {
        info.code = integer(message);
      } else if (message.tag() == field::type::shape) {
        info.shape.emplace();
        for (Message shape = inner(message); shape.next(field::type::dimension);)
          dimension(inner(shape), append(*info.shape));
      } else {
        message.skip();
      }
    }
  }

  void dimension(Message message, Dimension& dimension) {
    while (message.next()) {
      switch (message.tag()) {
        case field::type::size: dimension.size = integer(message); break;
        case field::type::symbol: dimension.symbol = word(message); break;
        default: message.skip();
      }
    }
  }

  void tensor(Message message, StoredTensor& tensor) {
    const Message whole = message;
    Integers dims;
    std::optional<protozero::data_view> raw;
    std::map<std::string_view, std::string_view> external;
    bool is_external = false;
    while (message.next()) {
      switch (message.tag()) {
        case field::tensor::dims: integers(message, [&](std::int64_t size) { append(dims) = size; }); break;
        case field::tensor::type: tensor.code = integer(message); break;
        case field::tensor::name: tensor.name = word(message); break;
        case field::tensor::raw: raw = bytes(message); break;
        case field::tensor::doc: tensor.is_buffer = bytes(message).to_string() == field::buffer_note; break;
        case field::tensor::location: is_external = integer(message) == 1; break;
        case field::tensor::external:
          charge(128);
          external.insert(entry(inner(message)));
          break;
        default: message.skip();
      }
    }
    if (!dtype_of_code(tensor.code)) return;  // require_supported() reports the type if the model uses it.
    try {
      tensor.shape = TensorSpec::dense(Shape(dims), tensor.dtype()).shape;
    } catch (const ShapeError& error) {
      fail<FileError>("{}: the tensor '{}' has an impossible shape: {}", path_, tensor.name, error.what());
    }
    if (is_external) return locate(tensor, external);
    if (!raw) return typed_elements(whole, tensor);
    require_bytes(tensor, raw->size());
    charge(path_.size());
    tensor.path = path_;
    tensor.offset = raw->data() - start_;
  }

  void require_bytes(const StoredTensor& tensor, std::uint64_t given) const {
    if (given != tensor.bytes())
      damaged(text("the {} {} tensor '{}' has {} bytes, expected {}", tensor.dtype(), tensor.shape,
                   tensor.name, given, tensor.bytes()));
  }

  /// Reads a tensor that has no raw_data. Each type then has its own field, and narrow types use the int32
  /// field.
  void typed_elements(Message message, StoredTensor& tensor) {
    const DType dtype = tensor.dtype();
    const std::uint32_t list = dtype == float32   ? field::tensor::floats
                               : dtype == float64 ? field::tensor::doubles
                               : dtype == int64   ? field::tensor::int64s
                                                  : field::tensor::int32s;
    std::string elements;
    float single = 0;
    double wide = 0;
    while (message.next(list)) {
      if (dtype == float32 || dtype == float64) {
        elements += dtype == float32 ? reals(message, single) : reals(message, wide);
        continue;
      }
      integers(message, [&](std::int64_t value) {
        if (elements.size() <= tensor.bytes())
          elements.append(reinterpret_cast<const char*>(&value), size_of(dtype));
      });
    }
    require_bytes(tensor, elements.size());
    charge(1024);  // An allowance for the Tensor and its storage.
    const OwnerScope owner(memory::Kind::data);
    tensor.values = Tensor::from_memory(elements.data(), tensor.shape, dtype);
  }

  void locate(StoredTensor& tensor, std::map<std::string_view, std::string_view>& entries) {
    const auto number = [&](std::string_view key, std::uint64_t otherwise) {
      if (!entries.contains(key)) return otherwise;
      const std::string_view digits = entries[key];
      const auto [end, error] = std::from_chars(digits.begin(), digits.end(), otherwise);
      if (error != std::errc() || end != digits.end())
        damaged(text("the {} of '{}' is not a number", key, tensor.name));
      return otherwise;
    };
    tensor.path = external_path(std::string(entries["location"]));
    charge(tensor.path.size());
    auto [file, is_new] = external_files_.try_emplace(tensor.path);
    if (is_new) file->second = SourceFile(tensor.path).size();
    tensor.offset = number("offset", 0);
    require_bytes(tensor, number("length", tensor.bytes()));
    if (tensor.offset > file->second || tensor.bytes() > file->second - tensor.offset)
      fail<FileError>("{}: the file is cut short, and does not hold all of the tensor '{}' of {}",
                      tensor.path, tensor.name, path_);
  }

  /// Returns the real path of an external data file, after following links. The file must be under the
  /// model's folder. In the hub's cache the model is itself a link, so the folder of that link's target is
  /// allowed too.
  std::string external_path(const std::string& location) const {
    const auto refuse = [&] {
      fail<FileError>("{}: its external data '{}' is outside the model's folder, so it is not read", path_,
                      location);
    };
    const fs::path given(location), folder = fs::absolute(path_).parent_path();
    if (given.is_absolute() || std::ranges::count(given, "..") > 0 ||
        location.find('\0') != std::string::npos)
      refuse();
    std::error_code error;
    const fs::path real = fs::canonical(folder / given, error);
    if (error || !fs::is_regular_file(real, error))
      fail<FileError>("{}: its weights are in '{}', which is missing; copy that file into the model's folder",
                      path_, location);
    const auto is_in = [&](const fs::path& parent) {
      return !parent.empty() && std::ranges::mismatch(parent, real).in1 == parent.end();
    };
    if (!is_in(fs::canonical(folder, error)) && !is_in(fs::canonical(path_, error).parent_path())) refuse();
    return real;
  }

  const std::string& path_;
  const char* start_;
  std::size_t charged_ = 0;
  std::map<std::string, std::uint64_t> external_files_;  // The size of each file.
};

/// Recognises, by their first bytes, the kinds of file that people pass by mistake, and throws a helpful
/// error.
void refuse_other_files(const std::string& path, std::string_view start) {
  if (start.starts_with("version https://git-lfs"))
    fail<FileError>("{}: this is a Git LFS pointer, not the model; fetch it with `git lfs pull`", path);
  if (start.starts_with("\x93NUMPY") ||
      (start.starts_with("PK\3\4") && start.substr(0, 256).find(".npy") != std::string_view::npos))
    fail<FileError>("{}: this file holds NumPy arrays, expected an ONNX model", path);
  if (start.starts_with("PK\3\4") || start.starts_with("\x89HDF") || start.starts_with("\x80\x02")) {
    fail<FileError>(
        "{}: this is a Keras or PyTorch file, expected ONNX; export the model with "
        "model.export(path, format=\"onnx\") or torch.onnx.export",
        path);
  }
  if (start.size() > 9 && start.substr(4, 5) == std::string_view("\0\0\0\0{", 5))
    fail<FileError>("{}: this is a safetensors file, which has weights but no graph; read it with nn::load",
                    path);
}

}  // namespace

File read_onnx(const std::string& path) {
  const SourceFile source(path);
  if (source.size() == 0) fail<FileError>("{}: the file is empty, expected an ONNX model", path);
  const std::shared_ptr<std::byte> mapping = source.map();
  const std::string_view all(reinterpret_cast<const char*>(mapping.get()), source.size());
  refuse_other_files(path, all);
  Reader reader(path, all);
  if (all.size() > INT32_MAX) reader.damaged("it is larger than the 2 GiB that the format allows");
  try {
    File file = reader.model({all.data(), all.size()});
    file.bytes += all.size();
    return file;
  } catch (const protozero::end_of_buffer_exception&) {
    reader.damaged("it is cut short");
  } catch (const protozero::exception& error) {
    reader.damaged(error.what());
  }
}

}  // namespace tare::onnx
