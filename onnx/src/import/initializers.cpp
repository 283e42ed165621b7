// ONNX does not record which initializers are trainable, and exporters rename and fold them. This file
// classifies them as parameters, buffers or constants, and recovers their names as far as the file allows.
#include <ranges>

#include "base/fail.h"
#include "import/origins.h"

namespace tare::onnx {
namespace {

using Role = Slot::Role;

Value constant_from(const Program& program, const Tensor& x) {
  const OnHost on_host;
  Value value = x.to(program.type_for(x.dtype()));
  value.kind = Value::Kind::constant;
  return value;
}

void evaluate_constant_nodes(Program& program, Block& block) {
  for (Step& step : block.steps) {
    for (auto& [attribute, body] : step.bodies) evaluate_constant_nodes(program, body);
    const OnHost on_host;
    for (const Attribute& attribute : step.node->attributes) {
      if (attribute.stored == nullptr) continue;
      program.charge(*attribute.stored);
      attribute.stored->values = constant_from(program, attribute.stored->read()).stored();
    }
    if (!step.is_plain("Constant")) continue;
    Slot& slot = program.slots[step.outputs[0]];
    slot.constant = constant_from(
        program, step.op->run({*step.node, program.file.opset, Device::cpu(), {}, true})[0].stored());
    slot.role = Role::constant;
  }
  std::erase_if(block.steps, [](const Step& step) { return step.is_plain("Constant"); });
}

/// Sets Slot::is_static and Slot::is_setting for every slot.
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
  explicit Classifier(Program& program)
      : program_(program), torch_(program.file.graph), is_product_(program.slots.size()) {}

  /// Call this for the steps in graph order.
  void classify_inputs_of(const Step& step) {
    const auto is_one_of = [&](std::initializer_list<std::string_view> types) {
      return std::ranges::count(types, step.node->type) > 0;
    };
    const bool multiplies = is_one_of({"Conv", "ConvTranspose", "Gemm", "MatMul"});
    const bool follows =
        std::ranges::any_of(step.inputs, [&](int slot) { return slot >= 0 && is_product_[slot]; });
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.op->role(i) != 'o')
        classify(step.inputs[i], step.node, i, multiplies || (follows && step.is_plain("Add")));
    }
    if (step.outputs[0] >= 0)
      is_product_[step.outputs[0]] =
          multiplies || (follows && is_one_of({"Reshape", "Squeeze", "Transpose"}));
  }

  /// Classifies a slot, unless it is already classified. `reader` is null if the slot is an output of a
  /// graph, or if only its shape is used.
  void classify(int index, const Node* reader = nullptr, std::size_t input = 0,
                bool is_weight_or_bias = false) {
    if (index < 0 || program_.slots[index].stored == nullptr || program_.slots[index].role != Role::computed)
      return;
    Slot& slot = program_.slots[index];
    const StoredTensor& stored = *slot.stored;
    const TorchState::Names sources = torch_.sources_of(stored.name);
    slot.role = !is_floating(stored.dtype()) || slot.is_setting || stored.shape.elements() == 0
                    ? Role::constant
                : torch_.is_stated() ? torch_.role_of(sources)
                                     : likely_role(slot, is_weight_or_bias);
    if (slot.role == Role::constant) {
      program_.charge(stored);
      slot.constant = constant_from(program_, stored.read());
    } else if (sources.size() == 1) {
      slot.name = sources[0];
    } else if (reader != nullptr && is_generated(slot.name)) {
      slot.name = text("{}.{}", scope_of(*reader), usual_name(*reader, input));
      slot.is_named_by_source = false;
    }
  }

 private:
  /// Guesses the role of an initializer in a file that lacks PyTorch's metadata.
  Role likely_role(const Slot& slot, bool is_weight_or_bias) const {
    const std::string &name = slot.name, &producer = program_.file.producer;
    const Shape& shape = slot.stored->shape;
    if (producer == "tf2onnx") {
      if (name.find("ReadVariableOp") != std::string::npos) return Role::parameter;
      // TensorFlow gives these names to a Python value that is the operand of an op.
      if ((shape.elements() == 1 && !is_weight_or_bias) || name.ends_with("/x:0") || name.ends_with("/y:0"))
        return Role::constant;
    }
    if (slot.stored->is_buffer || name.ends_with("running_mean") || name.ends_with("running_var") ||
        name.ends_with("inv_freq"))
      return Role::buffer;
    const bool has_constant_nodes = producer == "tare" || (producer == "pytorch" && !is_generated(name));
    return shape.rank() == 0 && !has_constant_nodes ? Role::constant : Role::parameter;
  }

  Program& program_;
  TorchState torch_;
  // For each slot, whether it is the result of a product, so that what is added to it is a bias.
  std::vector<bool> is_product_;
};

}  // namespace

void Program::charge(const StoredTensor& tensor) {
  bytes_read += tensor.bytes();
  if (bytes_read > 64 * file.bytes + (1 << 20))
    fail<FileError>("{}: its weights would take more than 64 times the size of its files", path);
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
  for_each_step(program.main.steps, [&](const Step& step) { classifier.classify_inputs_of(step); });
  for_each_step(program.main.steps, [&](const Step& step) {
    for (const int slot : step.inputs) classifier.classify(slot);
    for (const auto& [attribute, body] : step.bodies) {
      for (const int slot : body.outputs) classifier.classify(slot);
    }
  });
  for (const int slot : program.main.outputs) classifier.classify(slot);
}

}  // namespace tare::onnx
