// Builds the tree of modules that the dotted names of a graph's weights imply. A weight called
// "encoder.0.weight" then keeps that name, and `freeze("encoder")` works.
#pragma once

#include <tare/nn/module.h>

#include <map>

namespace tare::onnx {

/// A module that only holds parameters and other modules.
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

  /// Returns the module that should hold `name`, and an unused name within that module. `position` is where
  /// the graph first uses the weight.
  std::pair<Weights*, std::string> place_for(std::string name, int position);
  void add_layer(const std::string& name, const nn::Module& layer, int position);
  /// Puts the children of each module in the order of their first use.
  void sort();

 private:
  std::string path_for(std::string name, int position);

  std::map<std::string, Weights> modules_;  // Keyed by path. Every path but the root's starts with a dot.
  std::map<std::string, int> positions_;    // The position of first use of each module and parameter.
  std::map<std::string, int> repeats_;
};

}  // namespace tare::onnx
