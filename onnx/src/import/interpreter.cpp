// Runs a Program by calling Tare's ops, so a Trainer traces and compiles it like any other model. Values that
// depend only on shapes and constants are computed on the CPU during tracing, and never enter the trace.
#include <ranges>
#include <unordered_set>

#include "base/fail.h"
#include "import/program.h"
#include "model/context.h"
#include "model/state.h"

namespace tare::onnx {
namespace {

class Interpreter {
 public:
  Interpreter(const Program& program, Device device)
      : program_(program), device_(device), frame_(program.slots.size()) {}

  Values run(const Block& block, const Values& inputs) {
    if (inputs.size() != block.inputs.size())
      fail<ValueError>("a graph that takes {} inputs was given {}", block.inputs.size(), inputs.size());
    store(block.inputs, inputs);
    for (const Step& step : block.steps) run(step);
    return read(block.outputs);
  }

 private:
  /// Only tensors as small as a shape are folded. Larger ones are computed on the device, where a compiled
  /// step can fuse them and onnx::save() can trace them.
  static constexpr std::int64_t most_folded = Shape::max_rank;

  Values read(const std::vector<int>& slots) const {
    Values values(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] < 0) continue;
      const Slot& slot = program_.slots[slots[i]];
      values[i] = slot.parameter            ? Value(slot.parameter->value(), slot.order)
                  : slot.constant.defined() ? slot.constant
                                            : frame_[slots[i]];
    }
    return values;
  }

  void store(const std::vector<int>& slots, const Values& values) {
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots[i] < 0) continue;
      if (i >= values.size() || !values[i].defined())
        fail<ValueError>("the value '{}' was not computed", program_.slots[slots[i]].name);
      frame_[slots[i]] = values[i];
    }
  }

  bool folds(const Step& step, const Values& inputs) const {
    if (step.fused || !step.bodies.empty() || step.node->type.find("Sequence") != std::string::npos)
      return false;
    const bool is_setting = std::ranges::any_of(
        step.outputs, [&](int slot) { return slot >= 0 && program_.slots[slot].is_setting; });
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].defined() || step.op->role(i) == 'o') continue;
      if (!inputs[i].is_known() || (!is_setting && inputs[i].stored().elements() > most_folded)) return false;
    }
    return is_setting || !step.op->makes_tensor;
  }

  Values outputs_of(const Step& step) {
    Call call{*step.node, program_.file.opset, device_, read(step.inputs)};
    if (step.fused) return step.fused(call);
    if (!step.bodies.empty()) {
      call.run_body = [&](std::string_view attribute, const Values& inputs) {
        return run(std::ranges::find(step.bodies, attribute, &Body::attribute)->block, inputs);
      };
    }
    if (!folds(step, call.inputs)) return step.op->run(call);
    const OnHost on_host;
    call.is_folded = true;
    call.device = Device::cpu();
    Values outputs = step.op->run(call);
    for (Value& output : outputs) output.kind = Value::Kind::folded;
    return outputs;
  }

  void run(const Step& step) {
    const OwnerScope owner(step.label, memory::Kind::activation);
    const Values outputs = outputs_of(step);
    if (outputs.empty() && !step.parts.empty()) {
      for (const Step& part : step.parts) run(part);
      for (const Step& part : std::span(step.parts).first(step.parts.size() - 1))
        frame_[part.outputs[0]] = {};
    } else {
      store(step.outputs, outputs);
      if (nn::this_call.observer != nullptr) report(step, outputs[0]);
    }
    for (const int slot : step.last_uses) frame_[slot] = {};
  }

  /// Reports a node with weights as if it were a layer, for summary() and for locating a NaN.
  void report(const Step& step, const Value& output) const {
    for (const int slot : step.inputs) {
      nn::ModuleState* layer = slot >= 0 ? program_.slots[slot].layer : nullptr;
      if (layer != nullptr && layer->has_parent()) return (*nn::this_call.observer)(*layer, output.plain());
    }
  }

  const Program& program_;
  Device device_;
  Values frame_;
};

void label(Step& step) {
  const Node& node = *step.node;
  step.label =
      intern(text("{} ({})", (node.name.empty() ? node.outputs[0] : node.name).substr(0, 200), node.type));
  for (Step& part : step.parts) label(part);
}

/// Lets each value be freed after its last use, so that an eager pass needs no more memory than hand-written
/// code.
void find_last_uses(Block& block) {
  std::unordered_set<int> alive;
  for (const Step& step : block.steps) alive.insert(step.outputs.begin(), step.outputs.end());
  alive.erase(-1);
  for (const int slot : block.outputs) alive.erase(slot);
  for (Step& step : block.steps | std::views::reverse) {
    for (const std::vector<int>* read : {&step.inputs, &step.captured})
      std::ranges::copy_if(*read, std::back_inserter(step.last_uses),
                           [&](int slot) { return alive.erase(slot) > 0; });
  }
}

}  // namespace

void schedule(Program& program) {
  find_last_uses(program.main);
  for_each_step(program.main.steps, [](Step& step) {
    label(step);
    for (auto& [attribute, body] : step.bodies) find_last_uses(body);
  });
}

Values run(const Program& program, const Values& inputs, Device device) {
  return Interpreter(program, device).run(program.main, inputs);
}

}  // namespace tare::onnx
