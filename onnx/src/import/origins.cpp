#include "import/origins.h"

#include <ranges>

namespace tare::onnx {
namespace {

/// This metadata is scanned for each input of each node, so its length is limited to bound the time.
constexpr std::size_t most_note_bytes = 2048, most_names = 16;

/// Returns the items of a Python list of strings, such as "['', 'fc', 'linear']".
std::vector<std::string_view> quoted_in(std::string_view list) {
  std::vector<std::string_view> parts;
  for (bool is_inside = false; const auto part : std::views::split(list, '\'')) {
    if (std::exchange(is_inside, !is_inside)) parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

}  // namespace

// A line of the signature looks like "p_fc_weight: PARAMETER target='fc.weight'".
TorchState::TorchState(const Graph& graph) {
  for (const auto piece : std::views::split(std::string_view(graph.torch_signature), '\n')) {
    const std::string_view line(piece.begin(), piece.end()), placeholder = line.substr(0, line.find(':'));
    const Names target = quoted_in(line.substr(0, most_note_bytes));
    if (target.empty()) continue;
    targets_[placeholder] = target[0];
    roles_[target[0]] = line.substr(placeholder.size()).starts_with(": PARAMETER") ? Slot::Role::parameter
                                                                                   : Slot::Role::buffer;
  }
  for (const auto& [initializer, list] : graph.folded_from) {
    Names names = quoted_in(list);
    std::erase_if(names, [&](std::string_view name) { return !roles_.contains(name); });
    folded_from_[initializer].assign(names.begin(), names.begin() + std::min(names.size(), most_names));
  }
}

TorchState::Names TorchState::sources_of(const std::string& initializer) const {
  if (roles_.contains(initializer)) return {initializer};
  return folded_from_.contains(initializer) ? folded_from_.at(initializer) : Names();
}

// The call looks like "args = (%x, %p_fc_weight)".
TorchState::Names TorchState::read_by(const Node& node) const {
  Names names;
  for (const auto piece :
       std::views::split(std::string_view(node.torch_call).substr(0, most_note_bytes), '%')) {
    const std::string_view rest(piece.begin(), piece.end());
    const auto found = targets_.find(rest.substr(0, rest.find_first_of(",)] ")));
    if (found != targets_.end() && names.size() < most_names) names.push_back(found->second);
  }
  return names;
}

Slot::Role TorchState::role_of(const Names& sources) const {
  Slot::Role role = Slot::Role::constant;
  for (const std::string_view name : sources) role = std::max(role, roles_.at(name));
  return role;
}

std::string scope_of(const Node& node) {
  if (const auto scopes = quoted_in(std::string_view(node.torch_scopes).substr(0, most_note_bytes));
      scopes.size() >= 2 && !scopes[scopes.size() - 2].empty())
    return std::string(scopes[scopes.size() - 2]);
  // Node names look like "/layer1/layer1.0/conv1/Conv" or "sequential/dense/MatMul". The last part is the op.
  std::vector<std::string_view> parts;
  for (const auto piece : std::views::split(std::string_view(node.name).substr(0, most_note_bytes), '/')) {
    const std::string_view part(piece.begin(), piece.end());
    if (!parts.empty() && part.starts_with(std::string(parts.back()) + '.')) parts.pop_back();
    if (!part.empty()) parts.push_back(part);
  }
  if (parts.size() > 1) parts.pop_back();
  std::string scope;
  for (const std::string_view part : parts) scope.append(scope.empty() ? "" : ".").append(part);
  return scope.empty() ? node.type : scope;
}

std::string usual_name(const Node& node, std::size_t input) {
  const auto one_of = [&](std::initializer_list<const char*> names) {
    return names.begin()[std::min(input, names.size() - 1)];
  };
  if (node.type == "BatchNormalization")
    return one_of({"input", "weight", "bias", "running_mean", "running_var"});
  if (node.type == "LSTM" || node.type == "GRU" || node.type == "RNN")
    return one_of({"input", "weight_ih", "weight_hh", "bias", "state"});
  return node.type == "Add" || (input == 2 && node.type != "Concat") ? "bias" : "weight";
}

bool is_generated(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return name.starts_with("onnx::") || name.starts_with("val_") || name.starts_with('/') ||
         name.ends_with(":0") || (name.find("__") != std::string_view::npos && is_digit(name.back())) ||
         std::ranges::all_of(name, is_digit);
}

}  // namespace tare::onnx
