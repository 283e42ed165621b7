// Writes a Graph to a file. The weights are streamed, so they are never all in CPU memory.
#include <tare/ops/view.h>

#include <filesystem>
#include <protozero/pbf_writer.hpp>

#include "base/owner.h"
#include "files/files.h"
#include "format/fields.h"
#include "format/graph.h"

namespace tare::onnx {
namespace {

using Writer = protozero::pbf_writer;

/// Returns the tag and length prefix of a field whose `bytes` of content the caller writes separately.
std::string field_header(std::uint32_t tag, std::uint64_t bytes) {
  std::string header;
  protozero::add_varint_to_buffer(&header,
                                  protozero::tag_and_type(tag, protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&header, bytes);
  return header;
}

template <class Write>
void for_each_part(const Tensor& values, const Write& write) {
  if (values.elements() == 0) return;
  const OwnerScope owner(memory::Kind::data);
  const Tensor rows = values.rank() == 0 ? expand_dims(values, 0) : values;
  const std::int64_t at_once = std::max<std::int64_t>((1 << 20) / (rows.elements() / rows.shape()[0]), 1);
  std::string bytes;
  for (std::int64_t first = 0; first < rows.shape()[0]; first += at_once) {
    const Tensor part = slice(rows, 0, {first, first + at_once});
    bytes.resize(part.elements() * size_of(part.dtype()));
    part.copy_to_memory(bytes.data(), bytes.size());
    write(bytes);
  }
}

/// Serialises every field of a TensorProto except its elements.
std::string tensor_head(const StoredTensor& tensor) {
  std::string bytes;
  Writer message(bytes);
  for (const std::int64_t size : tensor.shape) message.add_int64(field::tensor::dims, size);
  message.add_int64(field::tensor::type, tensor.code);
  if (!tensor.name.empty()) message.add_string(field::tensor::name, tensor.name);
  if (tensor.is_buffer) message.add_string(field::tensor::doc, std::string(field::buffer_note));
  return bytes;
}

void add_entry(Writer& message, std::uint32_t tag, std::string_view key, const std::string& value) {
  if (value.empty()) return;
  Writer entry(message, tag);
  entry.add_string(field::entry::key, key.data(), key.size());
  entry.add_string(field::entry::value, value);
}

void add_graph(Writer& message, const Graph& graph);

void add_attribute(Writer message, const Attribute& attribute) {
  namespace f = field::attribute;
  message.add_string(f::name, attribute.name);
  const bool is_list = attribute.type >= Attribute::reals;
  for (const double x : attribute.real_list)
    message.add_float(is_list ? f::reals : f::real, static_cast<float>(x));
  for (const std::int64_t x : attribute.integer_list)
    message.add_int64(is_list ? f::integers : f::integer, x);
  for (const std::string& x : attribute.word_list) message.add_string(is_list ? f::words : f::word, x);
  if (const auto& tensor = attribute.stored) {
    std::string bytes = tensor_head(*tensor) + field_header(field::tensor::raw, tensor->bytes());
    for_each_part(tensor->values, [&](const std::string& part) { bytes += part; });
    message.add_message(f::tensor, bytes);
  }
  if (attribute.body != nullptr) {
    Writer body(message, f::graph);
    add_graph(body, *attribute.body);
  }
  message.add_int64(f::type, attribute.type);
}

void add_value(Writer message, const ValueInfo& value) {
  message.add_string(field::value::name, value.name);
  Writer type(message, field::value::type);
  Writer tensor(type, field::type::tensor);
  tensor.add_int64(field::type::element, value.code);
  if (!value.shape) return;
  // protozero's nested writers drop an empty message, but a scalar needs its empty shape to be written.
  std::string shape;
  for (const Dimension& axis : *value.shape) {
    std::string dimension;
    if (axis.size >= 0) Writer(dimension).add_int64(field::type::size, axis.size);
    if (!axis.symbol.empty()) Writer(dimension).add_string(field::type::symbol, axis.symbol);
    Writer(shape).add_message(field::type::dimension, dimension);
  }
  tensor.add_message(field::type::shape, shape);
}

/// Serialises a graph, except for its initializers.
void add_graph(Writer& message, const Graph& graph) {
  for (const Node& node : graph.nodes) {
    Writer own(message, field::graph::node);
    for (const std::string& name : node.inputs) own.add_string(field::node::input, name);
    for (const std::string& name : node.outputs) own.add_string(field::node::output, name);
    own.add_string(field::node::name, node.name);
    own.add_string(field::node::type, node.type);
    add_entry(own, field::node::metadata, field::torch_scopes, node.torch_scopes);
    add_entry(own, field::node::metadata, field::torch_call, node.torch_call);
    if (!node.domain.empty()) own.add_string(field::node::domain, node.domain);
    for (const Attribute& attribute : node.attributes)
      add_attribute({own, field::node::attribute}, attribute);
  }
  message.add_string(field::graph::name, graph.name);
  add_entry(message, field::graph::metadata, field::torch_signature, graph.torch_signature);
  for (const auto& [name, sources] : graph.folded_from) {
    Writer value(message, field::graph::value_info);
    value.add_string(field::value::name, name);
    add_entry(value, field::value::metadata, field::folded_from, sources);
  }
  for (const ValueInfo& value : graph.inputs) add_value({message, field::graph::input}, value);
  for (const ValueInfo& value : graph.outputs) add_value({message, field::graph::output}, value);
}

std::string external_place(const std::string& location, std::uint64_t offset, std::uint64_t length) {
  std::string bytes;
  Writer message(bytes);
  add_entry(message, field::tensor::external, "location", location);
  add_entry(message, field::tensor::external, "offset", std::to_string(offset));
  add_entry(message, field::tensor::external, "length", std::to_string(length));
  message.add_int64(field::tensor::location, 1);
  return bytes;
}

}  // namespace

void write_onnx(const File& file, const std::string& path, std::uint64_t most_inline_bytes) {
  std::uint64_t weight_bytes = 0;
  for (const StoredTensor& tensor : file.graph.initializers) weight_bytes += tensor.bytes();
  const bool is_external = weight_bytes > most_inline_bytes;
  const std::string data_path = path + ".data";

  std::string structure;
  Writer graph(structure);
  add_graph(graph, file.graph);
  std::vector<std::string> heads;
  std::uint64_t graph_bytes = structure.size(), offset = 0;
  for (const StoredTensor& tensor : file.graph.initializers) {
    const std::uint64_t inside = is_external ? 0 : tensor.bytes();
    const std::string head =
        tensor_head(tensor) +
        (is_external ? external_place(std::filesystem::path(data_path).filename(), offset, tensor.bytes())
                     : field_header(field::tensor::raw, inside));
    graph_bytes +=
        heads.emplace_back(field_header(field::graph::initializer, head.size() + inside) + head).size() +
        inside;
    offset += tensor.bytes();
  }

  std::string start;
  Writer model(start);
  model.add_int64(field::model::ir_version, 8);
  model.add_string(field::model::producer, file.producer);
  Writer(model, field::model::opset).add_int64(field::opset::version, file.opset);

  ReplacementFile out(path);
  std::optional<ReplacementFile> data;
  if (is_external) data.emplace(data_path);
  const auto bytes_of = [](const std::string& text) { return std::as_bytes(std::span(text)); };
  out.write(bytes_of(start + field_header(field::model::graph, graph_bytes) + structure));
  for (std::size_t i = 0; i < heads.size(); ++i) {
    out.write(bytes_of(heads[i]));
    for_each_part(file.graph.initializers[i].values,
                  [&](const std::string& part) { (data ? *data : out).write(bytes_of(part)); });
  }
  if (data) data->commit();
  out.commit();
}

}  // namespace tare::onnx
