// Recovers the names and roles in the source model from an exporter's metadata and naming conventions.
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
  /// Returns the parameters and buffers that an initializer is, or was folded from.
  Names sources_of(const std::string& initializer) const;
  /// Returns the parameters and buffers that were arguments of the PyTorch call that produced a node.
  Names read_by(const Node& node) const;
  /// Returns the role of a tensor that was computed from `sources`.
  Slot::Role role_of(const Names& sources) const;

 private:
  // Maps a placeholder's name to the name of its parameter or buffer.
  std::unordered_map<std::string_view, std::string_view> targets_;
  std::unordered_map<std::string_view, Slot::Role> roles_;
  std::unordered_map<std::string_view, Names> folded_from_;
};

/// Returns the dotted name of the module that a node came from.
std::string scope_of(const Node& node);
/// Returns the name that PyTorch would use for an input of a node, such as "weight" or "bias".
std::string usual_name(const Node& node, std::size_t input);
/// Returns whether the name looks like one that an exporter generated.
bool is_generated(std::string_view name);

}  // namespace tare::onnx
