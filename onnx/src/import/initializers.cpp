// ONNX does not say which initializers are trained, and exporters rename, fold and merge them. This recovers
// the source model's parameters, with their names, as far as the file tells.
#include <ranges>

#include "base/fail.h"
#include "import/program.h"

namespace tare::onnx {
namespace {

using Role = Slot::Role;

/// The parts of a Python list of strings, such as "['', 'fc', 'linear']".
std::vector<std::string_view> quoted_in(std::string_view list) {
  std::vector<std::string_view> parts;
  for (bool is_inside = false; const auto part : std::views::split(list, '\'')) {
    if (std::exchange(is_inside, !is_inside)) parts.emplace_back(part.begin(), part.end());
  }
  return parts;
}

/// The parameters and buffers of a model that torch.export has traced.
class TorchState {
 public:
  /// Its lines are like "p_fc_weight: PARAMETER target='fc.weight'".
  explicit TorchState(const Graph& graph) : graph_(graph) {
    for (const auto piece : std::views::split(std::string_view(graph.torch_signature), '\n')) {
      const std::string_view line(piece.begin(), piece.end()), placeholder = line.substr(0, line.find(':'));
      const std::vector<std::string_view> target = quoted_in(line);
      if (target.empty()) continue;
      targets_[placeholder] = target[0];
      roles_[target[0]] =
          line.substr(placeholder.size()).starts_with(": PARAMETER") ? Role::parameter : Role::buffer;
    }
  }

  bool is_stated() const { return !graph_.torch_signature.empty(); }

  /// Those that an initializer is, or was folded from.
  std::vector<std::string_view> sources_of(const std::string& initializer) const {
    const auto folded = graph_.folded_from.find(initializer);
    std::vector<std::string_view> names =
        folded != graph_.folded_from.end() ? quoted_in(folded->second) : std::vector<std::string_view>();
    if (roles_.contains(initializer)) names = {initializer};
    std::erase_if(names, [&](std::string_view name) { return !roles_.contains(name); });
    return names;
  }

  /// Those that were arguments of the call from which a node came, as in "args = (%x, %p_fc_weight)".
  std::vector<std::string_view> read_by(const Node& node) const {
    std::vector<std::string_view> names;
    for (const auto piece : std::views::split(std::string_view(node.torch_call), '%')) {
      const std::string_view rest(piece.begin(), piece.end());
      if (const auto found = targets_.find(rest.substr(0, rest.find_first_of(",)] ")));
          found != targets_.end())
        names.push_back(found->second);
    }
    return names;
  }

  Role role_of(const std::vector<std::string_view>& sources) const {
    Role role = Role::constant;
    for (const std::string_view name : sources) role = std::max(role, roles_.at(name));
    return role;
  }

 private:
  const Graph& graph_;
  std::unordered_map<std::string_view, std::string_view> targets_;
  std::unordered_map<std::string_view, Role> roles_;
};

/// What PyTorch would call an input of a node.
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

/// For the files that do not tell.
Role likely_role(const std::string& producer, const Slot& slot) {
  const std::string& name = slot.name;
  const StoredTensor& stored = *slot.stored;
  if (producer == "tf2onnx") {
    if (name.find("ReadVariableOp") != std::string::npos) return Role::parameter;
    // TensorFlow gives these names to a Python value that is the operand of an op.
    if (stored.shape.elements() == 1 || name.ends_with("/x:0") || name.ends_with("/y:0"))
      return Role::constant;
  }
  if (stored.is_buffer || name.ends_with("running_mean") || name.ends_with("running_var") ||
      name.ends_with("inv_freq"))
    return Role::buffer;
  const bool has_constant_nodes = producer == "tare" || (producer == "pytorch" && !is_generated(name));
  return stored.shape.rank() == 0 && !has_constant_nodes ? Role::constant : Role::parameter;
}

void evaluate_constant_nodes(Program& program, Block& block) {
  for (Step& step : block.steps) {
    for (auto& [attribute, body] : step.bodies) evaluate_constant_nodes(program, body);
    const OnHost on_host;
    for (const Attribute& attribute : step.node->attributes) {
      if (attribute.stored != nullptr) attribute.stored->values = attribute.stored->read();
    }
    if (!step.is_plain("Constant")) continue;
    Slot& slot = program.slots[step.outputs[0]];
    slot.constant = step.op->run({*step.node, program.file.opset, Device::cpu(), {}, true})[0];
    slot.constant.kind = Value::Kind::constant;
    slot.role = Role::constant;
  }
  std::erase_if(block.steps, [](const Step& step) { return step.is_plain("Constant"); });
}

/// Finds the values that follow from shapes and initializers, and those of them that are needed on the host.
void find_settings(Program& program) {
  std::vector<Slot>& slots = program.slots;
  for (Slot& slot : slots) slot.is_static = slot.stored != nullptr || slot.role == Role::constant;
  std::vector<const Step*> all;
  for_each_step(program.main.steps, [&](const Step& step) {
    bool is_static = step.bodies.empty() && !step.node->type.starts_with("Random");
    for (std::size_t i = 0; i < step.inputs.size(); ++i)
      is_static &= step.inputs[i] < 0 || step.op->role(i) == 'o' || slots[step.inputs[i]].is_static;
    for (const int output : step.outputs) {
      if (output >= 0) slots[output].is_static = is_static;
    }
    all.push_back(&step);
  });
  for (const Step* step : all | std::views::reverse) {
    const bool is_setting =
        std::ranges::any_of(step->outputs, [&](int slot) { return slot >= 0 && slots[slot].is_setting; });
    for (std::size_t i = 0; i < step->inputs.size(); ++i) {
      const char role = step->op->role(i);
      if (step->inputs[i] >= 0 && (role == 's' || (is_setting && role == 't')))
        slots[step->inputs[i]].is_setting = slots[step->inputs[i]].is_static;
    }
  }
}

class Classifier {
 public:
  explicit Classifier(Program& program) : program_(program), torch_(program.file.graph) {}

  /// For the first reader of an initializer. Without one, it is an output.
  void classify(int index, const Node* reader, std::size_t input) {
    if (index < 0 || program_.slots[index].stored == nullptr || program_.slots[index].role != Role::computed)
      return;
    Slot& slot = program_.slots[index];
    charge(*slot.stored);
    const std::vector<std::string_view> sources = torch_.sources_of(slot.stored->name);
    slot.role = !is_floating(slot.stored->dtype()) || slot.is_setting || slot.stored->shape.elements() == 0
                    ? Role::constant
                : torch_.is_stated() ? torch_.role_of(sources)
                                     : likely_role(program_.file.producer, slot);
    if (slot.role == Role::constant) {
      slot.constant = slot.stored->read();
      slot.constant.kind = Value::Kind::constant;
    } else if (sources.size() == 1) {
      slot.name = sources[0];
    } else if (reader != nullptr && is_generated(slot.name)) {
      slot.name = text("{}.{}", scope_of(*reader), usual_name(*reader, input));
      slot.is_named_by_source = false;
    }
  }

  /// PyTorch's exporter stores small tensors with equal values once, as all the biases of a new model are.
  /// Its notes show what each node really read. Returns the slot for that.
  int own_slot(int index, const Node& reader, std::size_t input) {
    const StoredTensor* stored = index >= 0 ? program_.slots[index].stored : nullptr;
    if (stored == nullptr || program_.slots[index].is_setting || !is_floating(stored->dtype())) return index;
    const std::vector<std::string_view> read = torch_.read_by(reader),
                                        sources = torch_.sources_of(stored->name);
    if (sources.empty() || std::ranges::find_first_of(read, sources) != read.end() || read.empty())
      return index;
    const std::string kind = usual_name(reader, input);
    const auto own = std::ranges::find_if(read, [&](std::string_view name) { return name.ends_with(kind); });
    const std::string name = own != read.end() ? std::string(*own) : text("{}.{}", scope_of(reader), kind);
    const auto [copy, is_new] = copies_.try_emplace({name, stored}, static_cast<int>(program_.slots.size()));
    if (is_new) {
      charge(*stored);
      program_.slots.push_back(
          {name, stored, torch_.role_of(own != read.end() ? std::vector{*own} : read), true});
    }
    return copy->second;
  }

 private:
  /// Many tensors may point to the same bytes, but not so many that a small file fills the memory.
  void charge(const StoredTensor& tensor) {
    if ((bytes_ += tensor.bytes()) > 64 * program_.file.bytes + (1 << 20))
      fail<FileError>("{}: its weights would take more than 64 times the size of its files", program_.path);
  }

  Program& program_;
  TorchState torch_;
  std::map<std::pair<std::string, const StoredTensor*>, int> copies_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

std::string scope_of(const Node& node) {
  if (const auto scopes = quoted_in(node.torch_scopes); scopes.size() >= 2)
    return std::string(scopes[scopes.size() - 2]);
  // As in "/layer1/layer1.0/conv1/Conv" or "sequential/dense/MatMul". The last part is the op.
  std::vector<std::string_view> parts;
  for (const auto piece : std::views::split(std::string_view(node.name), '/')) {
    const std::string_view part(piece.begin(), piece.end());
    if (!parts.empty() && part.starts_with(std::string(parts.back()) + '.')) parts.pop_back();
    if (!part.empty()) parts.push_back(part);
  }
  if (parts.size() > 1) parts.pop_back();
  std::string scope;
  for (const std::string_view part : parts) scope.append(scope.empty() ? "" : ".").append(part);
  return scope.empty() ? node.type : scope;
}

std::vector<double> Program::numbers_in(int slot) const {
  if (slot < 0 || !slots[slot].constant.defined() ||
      slots[slot].constant.stored().elements() > Shape::max_rank)
    return {};
  return slots[slot].constant.stored().to_vector<double>();
}

void classify_initializers(Program& program) {
  evaluate_constant_nodes(program, program.main);
  find_settings(program);
  Classifier classifier(program);
  for_each_step(program.main.steps, [&](Step& step) {
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.op->role(i) == 't') step.inputs[i] = classifier.own_slot(step.inputs[i], *step.node, i);
      if (step.op->role(i) != 'o') classifier.classify(step.inputs[i], step.node, i);
    }
  });
  for_each_step(program.main.steps, [&](const Step& step) {
    for (const int slot : step.inputs) classifier.classify(slot, nullptr, 0);
    for (const auto& [attribute, body] : step.bodies) {
      for (const int slot : body.outputs) classifier.classify(slot, nullptr, 0);
    }
  });
  for (const int slot : program.main.outputs) classifier.classify(slot, nullptr, 0);
}

}  // namespace tare::onnx
