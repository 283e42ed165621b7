// Resolves names to slots: sorts the nodes, handles the scopes of If and Loop bodies, and drops unused steps.
#include <queue>
#include <ranges>
#include <unordered_set>

#include "base/fail.h"
#include "import/program.h"

namespace tare::onnx {
namespace {

using NameSet = std::unordered_set<std::string_view>;

/// Returns the names that a node reads, directly or from inside its bodies.
NameSet names_read_by(const Node& node) {
  NameSet names(node.inputs.begin(), node.inputs.end());
  for (const Attribute& attribute : node.attributes) {
    if (attribute.body == nullptr) continue;
    const Graph& body = *attribute.body;
    NameSet inner;
    for (const Node& each : body.nodes) inner.merge(names_read_by(each));
    for (const ValueInfo& output : body.outputs) inner.insert(output.name);
    for (const ValueInfo& input : body.inputs) inner.erase(input.name);
    for (const StoredTensor& tensor : body.initializers) inner.erase(tensor.name);
    for (const Node& each : body.nodes) {
      for (const std::string& output : each.outputs) inner.erase(output);
    }
    names.merge(inner);
  }
  names.erase("");
  return names;
}

class Resolver {
 public:
  explicit Resolver(Program& program) : program_(program) {}

  Block block(const Graph& graph, const std::vector<std::string>& outputs) {
    const bool is_main = scopes_.empty();
    scopes_.emplace_back();
    Block made;
    for (const StoredTensor& tensor : graph.initializers) define(tensor.name, &tensor);
    for (const ValueInfo& input : graph.inputs) {
      const auto known = scopes_.back().find(input.name);
      if (known != scopes_.back().end() && program_.slots[known->second].stored != nullptr) continue;
      made.inputs.push_back(define(input.name));
      if (is_main) program_.inputs.push_back(&input);
    }
    for (const Node* node : in_order(graph)) {
      if (!skips_identity(*node)) made.steps.push_back(step(*node));
      for (const std::string& name : node->outputs) {
        if (is_main && !name.empty() && node->type != "Constant") program_.values.push_back(name);
      }
    }
    for (const std::string& name : outputs) {
      if (is_main && !scopes_[0].contains(name) &&
          std::ranges::count(graph.outputs, name, &ValueInfo::name) == 0)
        refuse_output(name);
      made.outputs.push_back(find(name));
    }
    scopes_.pop_back();
    return made;
  }

  static std::vector<std::string> outputs_of(const Graph& graph) {
    std::vector<std::string> names;
    for (const ValueInfo& output : graph.outputs) names.push_back(output.name);
    return names;
  }

 private:
  [[noreturn]] void damaged(std::string_view why) const {
    fail<FileError>("{}: the graph is damaged: {}", program_.path, why);
  }

  [[noreturn]] void refuse_output(const std::string& name) const {
    std::string last;
    for (const std::string& value :
         std::span(program_.values).last(std::min<std::size_t>(program_.values.size(), 8)))
      last += text("\n  {}", value);
    fail<ValueError>(
        "onnx::load: {} has no value named '{}'; Model::values() and Netron list all the values. The last "
        "few are:{}",
        program_.path, name, last);
  }

  void name_slot(const std::string& name, int slot) {
    if (name.empty()) damaged("a value has no name");
    if (!scopes_.back().emplace(name, slot).second) damaged(text("'{}' is defined twice", name));
  }

  int define(const std::string& name, const StoredTensor* stored = nullptr) {
    const int slot = static_cast<int>(program_.slots.size());
    name_slot(name, slot);
    program_.slots.push_back({name, stored});
    return slot;
  }

  int find(const std::string& name) const {
    for (const auto& scope : scopes_ | std::views::reverse) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    damaged(text("nothing computes '{}'", name));
  }

  /// Sorts the nodes topologically, and keeps the file's order wherever that is valid.
  std::vector<const Node*> in_order(const Graph& graph) const {
    const std::vector<Node>& nodes = graph.nodes;
    std::unordered_map<std::string_view, std::size_t> producer;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (const std::string& name : nodes[i].outputs) producer.emplace(name, i);
    }
    std::vector<std::vector<std::size_t>> readers(nodes.size());
    std::vector<int> missing(nodes.size());
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (const std::string_view name : names_read_by(nodes[i])) {
        if (!producer.contains(name)) continue;
        readers[producer[name]].push_back(i);
        ++missing[i];
      }
      if (missing[i] == 0) ready.push(i);
    }
    std::vector<const Node*> sorted;
    while (!ready.empty()) {
      const std::size_t next = ready.top();
      ready.pop();
      sorted.push_back(&nodes[next]);
      for (const std::size_t reader : readers[next]) {
        if (--missing[reader] == 0) ready.push(reader);
      }
    }
    if (sorted.size() < nodes.size()) damaged("its nodes form a cycle");
    return sorted;
  }

  /// Resolves an Identity node without making a step, and returns false for any other node. PyTorch's older
  /// exporter stores equal parameters once and derives the others by Identity, so each of those gets its own
  /// slot.
  bool skips_identity(const Node& node) {
    if (node.type != "Identity" || !node.domain.empty() || node.inputs.size() != 1 ||
        node.outputs.size() != 1 || !node.attributes.empty())
      return false;
    const int source = find(node.inputs[0]);
    const StoredTensor* stored = program_.slots[source].stored;
    if (stored != nullptr && program_.file.producer == "pytorch") {
      define(node.outputs[0], stored);
    } else {
      name_slot(node.outputs[0], source);
    }
    return true;
  }

  Step step(const Node& node) {
    Step made(&node, node.domain.empty() ? find_operator(node.type) : nullptr);
    for (const std::string& name : node.inputs) made.inputs.push_back(name.empty() ? -1 : find(name));
    for (const Attribute& attribute : node.attributes) {
      if (attribute.body != nullptr)
        made.bodies.push_back({attribute.name, block(*attribute.body, outputs_of(*attribute.body))});
    }
    for (const std::string_view name : made.bodies.empty() ? NameSet() : names_read_by(node))
      made.captured.push_back(find(std::string(name)));
    for (const std::string& name : node.outputs) made.outputs.push_back(name.empty() ? -1 : define(name));
    return made;
  }

  Program& program_;
  std::vector<std::unordered_map<std::string_view, int>> scopes_;
};

}  // namespace

void resolve(Program& program, const std::vector<std::string>& outputs) {
  program.outputs = outputs.empty() ? Resolver::outputs_of(program.file.graph) : outputs;
  if (program.outputs.empty()) fail<FileError>("{}: the graph has no outputs", program.path);
  program.main = Resolver(program).block(program.file.graph, program.outputs);
  remove_unused_steps(program.main);
}

void remove_unused_steps(Block& block) {
  std::unordered_set<int> needed(block.outputs.begin(), block.outputs.end());
  std::vector<Step> kept;
  for (Step& step : block.steps | std::views::reverse) {
    const auto is_needed = [&](int slot) { return slot >= 0 && needed.contains(slot); };
    if (std::ranges::none_of(step.outputs, is_needed)) continue;
    // Drop unused outputs, so that an unsupported output does not matter if nothing reads it.
    for (int& slot : step.outputs) slot = is_needed(slot) ? slot : -1;
    for (auto& [attribute, body] : step.bodies) remove_unused_steps(body);
    needed.insert(step.inputs.begin(), step.inputs.end());
    needed.insert(step.captured.begin(), step.captured.end());
    kept.push_back(std::move(step));
  }
  std::ranges::reverse(kept);
  block.steps = std::move(kept);
}

}  // namespace tare::onnx
