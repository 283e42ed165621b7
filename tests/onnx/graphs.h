// Small ONNX files for tests, written node by node.
#pragma once

#include <tare/tare.h>

#include "export/builder.h"
#include "support/expect.h"
#include "support/files.h"

namespace tare::test {

using onnx::attribute;
using onnx::Integers;

class GraphFile {
 public:
  explicit GraphFile(std::int64_t opset = 17, const std::string& producer = "tests")
      : file{producer, opset} {}

  /// -1 is a symbolic size.
  GraphFile& input(const std::string& name, const Shape& shape, DType dtype = float32) {
    std::vector<onnx::Dimension> dimensions;
    for (const std::int64_t size : shape) dimensions.push_back({size, size < 0 ? "n" : ""});
    file.graph.inputs.push_back({name, onnx::code_of(dtype), dimensions});
    return *this;
  }
  GraphFile& weight(const std::string& name, const Tensor& values) {
    file.graph.initializers.push_back({name, onnx::code_of(values.dtype()), values.shape(), values});
    return *this;
  }
  GraphFile& weight(const std::string& name, const Shape& shape) {
    return weight(name, random_uniform(shape) - 0.4);
  }
  GraphFile& list(const std::string& name, const Integers& values) {
    return weight(name, Tensor::from(values));
  }
  GraphFile& number(const std::string& name, double value) { return weight(name, full({}, value)); }
  GraphFile& node(const std::string& output, const std::string& type, const onnx::Names& inputs,
                  const std::vector<onnx::Attribute>& attributes = {}) {
    file.graph.nodes.push_back({type, output + "/" + type, "", inputs, {output}, attributes});
    return *this;
  }

  /// Writes the file. If the graph has no outputs, the last node's output is used.
  std::string write() {
    if (file.graph.outputs.empty()) file.graph.outputs.push_back({file.graph.nodes.back().outputs[0], 1});
    onnx::write_onnx(file, folder.path() + "/model.onnx");
    return folder.path() + "/model.onnx";
  }
  onnx::Model load(const onnx::LoadOptions& options = {}) { return onnx::load(write(), options); }
  Tensor operator[](const std::string& weight) const {
    return std::ranges::find(file.graph.initializers, weight, &onnx::StoredTensor::name)
        ->values.to(default_device());
  }

  onnx::File file;
  Folder folder;
};

inline std::vector<std::string> names_in(const std::vector<nn::NamedParameter>& list) {
  std::vector<std::string> names;
  for (const nn::NamedParameter& named : list) names.push_back(named.name);
  std::ranges::sort(names);
  return names;
}

inline testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape())
    return testing::AssertionFailure() << actual.shape() << " is not " << expected.shape();
  return near(values(actual), values(expected), tolerance_for(values(expected), float32, 300));
}

}  // namespace tare::test
