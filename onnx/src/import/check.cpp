// Checks each node against its row in ops/table.cpp, and reports everything unsupported in one error.
#include <ranges>
#include <set>

#include "base/fail.h"
#include "import/program.h"

namespace tare::onnx {
namespace {

std::vector<std::string_view> pieces(std::string_view all, char separator) {
  std::vector<std::string_view> list;
  for (const auto piece : std::views::split(all, separator)) list.emplace_back(piece.begin(), piece.end());
  return list;
}

/// Makes a name safe to print, since a file may hold any bytes.
std::string shown(std::string_view name) {
  std::string start(name.substr(0, 80));
  std::ranges::replace_if(start, [](unsigned char c) { return c < ' '; }, '?');
  return start;
}

std::vector<std::string> values_as_text(const Attribute& attribute) {
  std::vector<std::string> values = attribute.word_list;
  for (const std::int64_t value : attribute.integer_list) values.push_back(text("{}", value));
  for (const double value : attribute.real_list) values.push_back(text("{}", value));
  return values;
}

class Findings {
 public:
  explicit Findings(Program& program)
      : program_(program), graph_inputs_(program.main.inputs.begin(), program.main.inputs.end()) {}

  void check(const Step& step) {
    const Node& node = *step.node;
    for (const int slot : step.inputs) check_initializer(slot);
    if (step.op == nullptr)
      return note(text("the op {}{}", node.domain.empty() ? "" : shown(node.domain) + ".", shown(node.type)),
                  node);
    const Operator& op = *step.op;
    if (program_.file.opset < op.first_opset)
      return note(text("{} before opset {}", op.type, op.first_opset), node);
    for (std::size_t i = 0; i < std::max(step.inputs.size(), op.least_inputs()); ++i) {
      const bool is_required = i < op.least_inputs() || (op.least_inputs() > 0 && op.inputs.ends_with('*'));
      if (is_required && step.input(i) < 0) note(text("{} without its input {}", op.type, i), node);
      if (step.input(i) >= 0 && op.role(i) == 0) note(text("input {} of {}", i, op.type), node);
    }
    for (std::size_t i = op.most_outputs; i < step.outputs.size(); ++i) {
      if (step.outputs[i] >= 0) note(text("output {} of {}", i, op.type), node);
    }
    for (const Attribute& attribute : node.attributes) check(attribute, step);
    for (const std::string_view rule : pieces(op.attributes, ' ')) {
      const std::string_view name = rule.substr(0, rule.find(':'));
      if (rule.ends_with(":g") && node.find(name) == nullptr)
        note(text("{} without its {}", op.type, name), node);
    }
    // When the scales give a fractional size, ONNX's older reference and the runtimes place the corners
    // differently. Constant scales come from an exporter, which expects the runtimes' behaviour. Scales that
    // are a graph input are ambiguous, so they are refused.
    const Attribute* places = node.find("coordinate_transformation_mode");
    if (op.type == "Resize" && places != nullptr &&
        std::ranges::count(places->word_list, "align_corners") > 0 && program_.file.opset < 19 &&
        step.input(2) >= 0 && graph_inputs_.contains(step.input(2)))
      note("align_corners with scales that are an input of the graph, before opset 19", node);
    for (const auto& [attribute, body] : step.bodies) {
      for (const int slot : body.outputs) check_initializer(slot);
    }
  }

  void check_type(std::int64_t code, std::string_view name) {
    if (!dtype_of_code(code)) note(text("the type {}", name_of_code(code)), name);
  }

  void check_initializer(int slot) {
    if (slot >= 0 && program_.slots[slot].stored != nullptr)
      check_type(program_.slots[slot].stored->code, program_.slots[slot].name);
  }

  void report() const {
    if (found_.empty()) return;
    std::string list;
    for (const auto& [what, where] : found_ | std::views::take(most_listed))
      list += text("\n  {}, {} '{}'", what, where.count > 1 ? text("{} times, first in", where.count) : "in",
                   where.first);
    if (found_.size() > most_listed) list += text("\n  and {} more", found_.size() - most_listed);
    fail<FileError>(
        "{}: the model uses features that Tare does not support:{}\ndocs/reference/onnx.md lists the "
        "supported ops. LoadOptions::outputs can cut the graph before the unsupported nodes",
        program_.path, list);
  }

 private:
  static constexpr std::size_t most_listed = 200;
  struct Places {
    std::string first;
    int count = 0;
  };

  void note(const std::string& what, std::string_view where) {
    ++found_.try_emplace(what, Places{shown(where)}).first->second.count;
  }
  void note(const std::string& what, const Node& node) {
    note(what, node.name.empty() ? node.outputs[0] : node.name);
  }

  void check(const Attribute& attribute, const Step& step) {
    const Node& node = *step.node;
    const std::string start = attribute.name + ':';
    const std::vector<std::string_view> rules = pieces(step.op->attributes, ' ');
    const auto rule =
        std::ranges::find_if(rules, [&](std::string_view each) { return each.starts_with(start); });
    const std::string what = text("the attribute {} of {}", shown(attribute.name), node.type);
    // Tare cannot reproduce another generator's numbers, so a seed is refused. The exception is a Dropout
    // without the training_mode input, which in ONNX draws no random numbers.
    if (rule == rules.end() || (attribute.name == "seed" && step.input(2) >= 0)) return note(what, node);
    constexpr std::string_view letters = "?fistgFIS";  // Indexed by Attribute::Type.
    if ((*rule)[start.size()] != letters[attribute.type]) return note(what + " with that type", node);
    if (attribute.stored != nullptr) check_type(attribute.stored->code, node.outputs[0]);
    if (attribute.name == "to" || attribute.name == "dtype")
      check_type(attribute.integer_list[0], node.outputs[0]);
    if (rule->size() == start.size() + 1) return;
    const std::vector<std::string_view> allowed = pieces(rule->substr(start.size() + 2), '|');
    for (const std::string& value : values_as_text(attribute)) {
      if (std::ranges::count(allowed, value) == 0)
        return note(text("{} = {} in {}", attribute.name, shown(value), node.type), node);
    }
  }

  Program& program_;
  std::set<int> graph_inputs_;
  std::map<std::string, Places> found_;
};

}  // namespace

void require_supported(Program& program) {
  const std::int64_t opset = program.file.opset;
  if (opset > newest_opset)
    fail<FileError>(
        "{}: the model has opset {}, but Tare supports opsets up to {}; export it with a lower opset",
        program.path, opset, newest_opset);
  Findings findings(program);
  std::set<int> read(program.main.outputs.begin(), program.main.outputs.end());
  for_each_step(program.main.steps, [&](const Step& step) {
    if (opset < 1 && step.node->domain.empty())
      fail<FileError>("{}: the model does not state its opset", program.path);
    findings.check(step);
    read.insert(step.inputs.begin(), step.inputs.end());
    read.insert(step.captured.begin(), step.captured.end());
  });
  for (const int slot : program.main.outputs) findings.check_initializer(slot);

  // An unused input is marked -1 and its type is not checked. Callers may still pass it.
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    const ValueInfo& input = *program.inputs[i];
    if (input.shape && input.shape->size() > Shape::max_rank)
      fail<FileError>("{}: the input '{}' has {} axes, but Tare allows at most {}", program.path,
                      shown(input.name), input.shape->size(), Shape::max_rank);
    if (read.contains(program.main.inputs[i])) {
      findings.check_type(input.code, input.name);
    } else {
      program.main.inputs[i] = -1;
    }
  }
  const std::set<std::string_view> wanted(program.outputs.begin(), program.outputs.end());
  for (const ValueInfo& output : program.file.graph.outputs) {
    if (output.code == no_tensor && wanted.contains(output.name))
      findings.check_type(output.code, output.name);
  }
  findings.report();
}

}  // namespace tare::onnx
