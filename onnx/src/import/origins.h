// What a file tells of the model that it was exported from.
#pragma once

#include <unordered_map>

#include "import/program.h"

namespace tare::onnx {

/// The parameters and buffers of a model that torch.export has traced.
class TorchState {
 public:
  using Names = std::vector<std::string_view>;

  explicit TorchState(const Graph& graph);

  bool is_stated() const { return !roles_.empty(); }
  /// Those that an initializer is, or was folded from.
  Names sources_of(const std::string& initializer) const;
  /// Those that were arguments of the call from which a node came.
  Names read_by(const Node& node) const;
  /// Of a tensor that is made from these.
  Slot::Role role_of(const Names& sources) const;

 private:
  std::unordered_map<std::string_view, std::string_view> targets_;  // By the names of their placeholders.
  std::unordered_map<std::string_view, Slot::Role> roles_;
  std::unordered_map<std::string_view, Names> folded_from_;
};

/// The dotted name of the module that a node came from.
std::string scope_of(const Node& node);
/// What PyTorch would call an input of a node.
std::string usual_name(const Node& node, std::size_t input);
/// Whether an exporter has made the name up.
bool is_generated(std::string_view name);

}  // namespace tare::onnx
