// The modules that the dotted names of a graph's weights imply, so that "encoder.0.weight" is the name of a
// parameter and "encoder" that of something to freeze.
#pragma once

#include <tare/nn/module.h>

#include <map>

namespace tare::onnx {

/// A module that only holds others, or parameters.
struct Weights : nn::Module {
  Weights() = default;
  explicit Weights(const nn::Module& same) : nn::Module(same) {}
  using nn::Module::add;
  using nn::Module::add_buffer;
  using nn::Module::add_child;
  using nn::Module::add_parameter;
};

class ModuleTree {
 public:
  explicit ModuleTree(const nn::Module& root) { modules_.emplace("", Weights(root)); }

  /// The module that is to hold `name`, and a last part for that which is still free. `position` is that of
  /// its first use in the graph.
  std::pair<Weights*, std::string> place_for(std::string name, int position);
  void add_layer(const std::string& name, const nn::Module& layer, int position);
  /// Puts the children of each module in the order of their first use.
  void sort();

 private:
  std::string path_for(std::string name, int position);

  std::map<std::string, Weights> modules_;  // By their paths, each of which starts with a dot.
  std::map<std::string, int> positions_;    // Of the modules and of the parameters.
  std::map<std::string, int> repeats_;
};

}  // namespace tare::onnx
