#include "export/builder.h"

#include <ranges>

#include "base/fail.h"

namespace tare::onnx {
namespace {

std::string key_of(const std::string& type, const Names& inputs, const std::vector<Attribute>& attributes) {
  std::string key = type;
  for (const std::string& input : inputs) key += text(" {}:{}", input.size(), input);
  for (const Attribute& each : attributes) {
    key += ' ' + each.name;
    for (const std::int64_t value : each.integer_list) key += text(" {}", value);
    for (const double value : each.real_list) key += text(" {}", value);
    for (const std::string& value : each.word_list) key += ' ' + value;
    if (each.stored == nullptr) continue;
    std::string bytes(each.stored->bytes(), '\0');
    each.stored->values.copy_to_memory(bytes.data(), bytes.size());
    key += text(" {} {} {}", each.stored->code, each.stored->shape, bytes);
  }
  return key;
}

}  // namespace

Attribute attribute(std::string name, std::int64_t value) {
  return {std::move(name), Attribute::integer, {value}};
}
Attribute attribute(std::string name, const Integers& values) {
  return {std::move(name), Attribute::integers, values};
}
Attribute attribute(std::string name, const char* word) {
  return {.name = std::move(name), .type = Attribute::word, .word_list = {word}};
}
Attribute real_attribute(std::string name, double value) {
  return {.name = std::move(name), .type = Attribute::real, .real_list = {value}};
}

std::string GraphBuilder::node(const std::string& type, const Names& inputs,
                               const std::vector<Attribute>& attributes) {
  return node(type, inputs, attributes, 1)[0];
}

Names GraphBuilder::node(const std::string& type, const Names& inputs,
                         const std::vector<Attribute>& attributes, int outputs) {
  const bool draws = type == "Dropout" || type.starts_with("Random");
  Names& known = known_nodes_[key_of(type, inputs, attributes)];
  if (!known.empty() && !draws) return known;
  Node& made = graph.nodes.emplace_back(
      Node{type, unique(scope_.empty() ? type : scope_ + '/' + type), "", inputs, {}, attributes});
  for (int i = 0; i < outputs; ++i)
    made.outputs.push_back(i == 0 ? made.name : unique(text("{}:{}", made.name, i)));
  return known = made.outputs;
}

std::string GraphBuilder::constant(const Tensor& values) {
  const auto stored =
      std::make_shared<StoredTensor>(StoredTensor{"", code_of(values.dtype()), values.shape(), values});
  return node("Constant", {}, {{.name = "value", .type = Attribute::tensor, .stored = stored}});
}

std::string GraphBuilder::number(Scalar value, DType dtype) {
  return constant(full({}, value, {dtype, Device::cpu()}));
}

std::string GraphBuilder::initializer(const std::string& name, const Tensor& values, bool is_buffer) {
  graph.initializers.push_back({.name = unique(name),
                                .code = code_of(values.dtype()),
                                .shape = values.shape(),
                                .values = values,
                                .is_buffer = is_buffer});
  wanted_[graph.initializers.back().name] = name;
  return graph.initializers.back().name;
}

std::string GraphBuilder::unique(const std::string& wanted) {
  std::string name = wanted;
  for (int& count = repeats_[wanted]; !taken_.insert(name).second;) name = text("{}_{}", wanted, ++count);
  return name;
}

// A label has the form "encoder.0 (Dense)". The label of the model itself is just its type.
void GraphBuilder::enter(Label layer) {
  const std::size_t end = layer != nullptr ? layer->rfind(" (") : std::string::npos;
  scope_ = end != std::string::npos ? layer->substr(0, end) : "";
}

void GraphBuilder::add_output(const std::string& value, const ValueInfo& output) {
  const bool is_computed = std::ranges::any_of(
      graph.nodes, [&](const Node& node) { return std::ranges::count(node.outputs, value) > 0; });
  if (!is_computed || !renamed_.try_emplace(value, output.name).second)
    graph.nodes.push_back({"Identity", unique("Identity"), "", {value}, {output.name}});
  graph.outputs.push_back(output);
}

Graph GraphBuilder::finish() {
  const auto rename = [&](Names& names) {
    for (std::string& name : names) name = renamed_.contains(name) ? renamed_[name] : name;
  };
  std::set<std::string> needed;
  for (const ValueInfo& input : graph.inputs) needed.insert(input.name);
  for (const ValueInfo& output : graph.outputs) needed.insert(output.name);
  std::vector<Node> kept;
  for (Node& node : graph.nodes | std::views::reverse) {
    rename(node.inputs);
    rename(node.outputs);
    if (std::ranges::none_of(node.outputs, [&](const std::string& name) { return needed.contains(name); }))
      continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  std::erase_if(graph.initializers,
                [&](const StoredTensor& tensor) { return !needed.contains(tensor.name); });
  // A weight may have got a numbered name because a copy in another layout took the plain name. If that copy
  // has now been pruned, restore the plain name.
  renamed_.clear();
  for (StoredTensor& tensor : graph.initializers) {
    if (const std::string& wanted = wanted_[tensor.name]; needed.insert(wanted).second)
      tensor.name = renamed_[tensor.name] = wanted;
  }
  for (Node& node : graph.nodes) rename(node.inputs);
  return std::move(graph);
}

}  // namespace tare::onnx
