// Builds an ONNX graph, and names each node after the layer that it belongs to.
#pragma once

#include <tare/core/scalar.h>

#include <set>
#include <unordered_map>

#include "base/thread_state.h"
#include "format/graph.h"

namespace tare::onnx {

using Names = std::vector<std::string>;

Attribute attribute(std::string name, std::int64_t value);
Attribute attribute(std::string name, const Integers& values);
Attribute attribute(std::string name, const char* word);
Attribute real_attribute(std::string name, double value);

class GraphBuilder {
 public:
  /// Adds a node and returns the name of its output. If an identical node exists, that node is reused.
  std::string node(const std::string& type, const Names& inputs,
                   const std::vector<Attribute>& attributes = {});
  Names node(const std::string& type, const Names& inputs, const std::vector<Attribute>& attributes,
             int outputs);

  std::string constant(const Tensor& values);
  std::string number(Scalar value, DType dtype);
  std::string list(const Integers& values) { return constant(Tensor::from(values)); }
  std::string initializer(const std::string& name, const Tensor& values, bool is_buffer);

  /// Reserves and returns the name `wanted`, with a number appended if the name is taken.
  std::string unique(const std::string& wanted);
  /// Sets the layer that subsequent nodes belong to.
  void enter(Label layer);
  const std::string& scope() const { return scope_; }
  /// Makes `value` an output of the graph. The name in `output` must come from unique().
  void add_output(const std::string& value, const ValueInfo& output);
  /// Returns the graph, without the nodes and initializers that no output needs.
  Graph finish();

  Graph graph;

 private:
  std::string scope_;
  std::set<std::string> taken_;
  std::unordered_map<std::string, int> repeats_;
  std::unordered_map<std::string, Names> known_nodes_;
  std::unordered_map<std::string, std::string> renamed_, wanted_;
};

}  // namespace tare::onnx
