// Exporters store equal tensors only once, and store a weight twice if it is also used transposed. Neither
// affects inference, but training must share exactly the weights that the source model shared.
#include <tare/ops/reduce.h>
#include <tare/ops/view.h>

#include "base/fail.h"
#include "import/origins.h"

namespace tare::onnx {
namespace {

/// Returns whether a tensor is uniform or holds only zeros and ones, as a new model's biases and scales do.
bool is_untrained(Program& program, const StoredTensor& stored) {
  program.charge(stored);
  const OnHost on_host;
  const Tensor x = stored.read();
  return logical_or(min(x) == max(x), all(logical_or(x == 0, x == 1))).item<bool>();
}

class Separator {
 public:
  explicit Separator(Program& program) : program_(program), torch_(program.file.graph) {}

  /// Returns the slot that a node should read instead of `index`, which is a new copy if the weight was
  /// merged.
  int own_slot(int index, const Node& reader, std::size_t input) {
    if (index < 0 || !program_.slots[index].is_weight()) return index;
    const Slot& slot = program_.slots[index];
    const StoredTensor& stored = *slot.stored;
    const std::string kind = usual_name(reader, input), place = text("{}.{}", scope_of(reader), kind);
    const TorchState::Names read = torch_.read_by(reader), sources = torch_.sources_of(stored.name);
    if (!read.empty() && !sources.empty()) {  // PyTorch's metadata shows what the node really read.
      if (std::ranges::find_first_of(read, sources) != read.end()) return index;
      const auto own =
          std::ranges::find_if(read, [&](std::string_view name) { return name.ends_with(kind); });
      return own != read.end() ? copy(stored, std::string(*own), torch_.role_of({*own}))
                               : copy(stored, place, torch_.role_of(read));
    }
    // Without metadata, judge by the values. Separately trained layers never end up with equal weights.
    const bool may_be_merged =
        program_.file.producer == "tf2onnx" || (torch_.is_stated() && is_generated(stored.name));
    if (!may_be_merged || stored.shape.elements() < 2 ||
        first_places_.try_emplace(index, place).first->second == place)
      return index;
    const auto [untrained, is_new] = untrained_.try_emplace(index);
    if (is_new) untrained->second = is_untrained(program_, stored);
    return untrained->second ? copy(stored, place, slot.role) : index;
  }

 private:
  int copy(const StoredTensor& stored, const std::string& name, Slot::Role role) {
    const auto [known, is_new] =
        copies_.try_emplace({name, &stored}, static_cast<int>(program_.slots.size()));
    if (is_new)
      program_.slots.push_back({.name = name,
                                .stored = &stored,
                                .role = role,
                                .is_static = true,
                                .is_named_by_source = torch_.is_stated()});
    return known->second;
  }

  Program& program_;
  TorchState torch_;
  std::map<std::pair<std::string, const StoredTensor*>, int> copies_;
  std::map<int, std::string> first_places_;
  std::map<int, bool> untrained_;
};

/// Finds each matrix that PyTorch constant-folded from the transpose of another parameter, and replaces it
/// with a Transpose of that parameter.
void tie_transposed_copies(Program& program) {
  const auto is_matrix = [](const Slot& slot) {
    return slot.role == Slot::Role::parameter && slot.stored->shape.rank() == 2;
  };
  const auto key_of = [](const StoredTensor& x, int rows) {
    return std::tuple(x.shape[rows], x.shape[1 - rows], x.code,
                      std::bit_cast<std::uint64_t>(x.first_element()));
  };
  std::map<decltype(key_of({}, 0)), int> originals;
  for (int i = 0; i < std::ssize(program.slots); ++i) {
    const Slot& slot = program.slots[i];
    if (is_matrix(slot) && !is_generated(slot.stored->name))
      originals.try_emplace(key_of(*slot.stored, 1), i);
  }
  static const Node node{"Transpose", "Transpose"};
  std::vector<Step> steps;
  for (int i = 0; i < std::ssize(program.slots); ++i) {
    Slot& slot = program.slots[i];
    const auto original = is_matrix(slot) && is_generated(slot.stored->name)
                              ? originals.find(key_of(*slot.stored, 0))
                              : originals.end();
    if (original == originals.end() || is_untrained(program, *slot.stored)) continue;
    const OnHost on_host;
    if (!all(transpose(slot.stored->read()) == program.slots[original->second].stored->read()).item<bool>())
      continue;
    slot.role = Slot::Role::computed;
    steps.emplace_back(&node, find_operator(node.type)).inputs = {original->second};
    steps.back().outputs = {i};
  }
  program.main.steps.insert(program.main.steps.begin(), steps.begin(), steps.end());
}

}  // namespace

void restore_sharing(Program& program) {
  Separator separator(program);
  for_each_step(program.main.steps, [&](Step& step) {
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.op->role(i) == 't') step.inputs[i] = separator.own_slot(step.inputs[i], *step.node, i);
    }
  });
  if (program.file.producer == "pytorch") tie_transposed_copies(program);
}

}  // namespace tare::onnx
