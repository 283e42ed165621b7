// Under mixed precision, the logits are cast to float32 for the loss, and their gradient is cast back to 16
// bits. The GPU kernels can convert as they read and write, so this pass gives them the 16-bit tensors and
// drops the casts. The results are bit-identical. For a large vocabulary, this saves most of the loss's
// memory traffic.
#include "dispatch/elementwise.h"
#include "index/op.h"
#include "passes/passes.h"
#include "passes/uses.h"
#include "reduce/op.h"
#include "softmax/op.h"

namespace tare {
namespace {

using Result = Softmax::Result;

class Narrowing {
 public:
  explicit Narrowing(Program& program) : program_(program), uses_(program) {}

  void apply(Instruction& widening) {
    if (widening.device.is_cpu() || !is_cast(widening)) return;
    const View narrow = widening.inputs[0], wide = widening.outputs[0];
    if (size_of(narrow.spec.dtype) != 2 || wide.spec.dtype != float32) return;
    for (Instruction* reader : uses_.readers(wide)) {
      if (reader->inputs[0].buffer == wide.buffer && accepts(*reader, narrow.spec.dtype))
        redirect(reader->inputs[0], narrow);
    }
  }

  /// The casts whose work a gradient's kernel has taken over.
  std::vector<const Instruction*> replaced;

 private:
  bool is_cast(const Instruction& instruction) const {
    const auto* op = dynamic_cast<const Elementwise*>(instruction.op.get());
    return op != nullptr && op->function == "Identity" && instruction.inputs.size() == 1 &&
           instruction.inputs[0].spec.shape == op->shape && uses_.is_whole(instruction.inputs[0]) &&
           uses_.is_whole(instruction.outputs[0]);
  }

  static void redirect(View& view, const View& to) {
    view.buffer = to.buffer;
    view.spec.dtype = to.spec.dtype;
  }

  static bool is_comparison(const Instruction* instruction) {
    return dynamic_cast<const Elementwise*>(instruction->op.get()) != nullptr &&
           instruction->outputs[0].spec.dtype == boolean;
  }

  /// Accuracy gathers the target's score only to compare it with the other scores, so 16 bits are enough.
  bool narrow_scores(View& scores, DType narrow) {
    if (!uses_.is_whole(scores) || !std::ranges::all_of(uses_.readers(scores), is_comparison)) return false;
    for (Instruction* reader : uses_.readers(scores)) {
      for (View& input : reader->inputs)
        input.spec.dtype = input.buffer == scores.buffer ? narrow : input.spec.dtype;
    }
    scores.spec.dtype = narrow;
    program_.buffers[scores.buffer].bytes = scores.spec.bytes();
    return true;
  }

  /// Returns whether `reader` can read the 16-bit logits, and adjusts its output to match. A gradient has the
  /// type of its logits, so its only reader must be a cast to that type.
  bool accepts(Instruction& reader, DType narrow) {
    if (is_comparison(&reader)) return true;
    if (dynamic_cast<const Gather*>(reader.op.get()) != nullptr)
      return narrow_scores(reader.outputs[0], narrow);
    if (const auto* op = dynamic_cast<const Reduce*>(reader.op.get()))
      return op->kind == Reduce::Kind::argmax;
    const auto* op = dynamic_cast<const Softmax*>(reader.op.get());
    if (op == nullptr || op->result != Result::loss_gradient)
      return op != nullptr && op->result == Result::loss;
    const std::vector<Instruction*>& users = uses_.readers(reader.outputs[0]);
    if (users.size() != 1 || !is_cast(*users[0]) || users[0]->outputs[0].spec.dtype != narrow) return false;
    redirect(reader.outputs[0], users[0]->outputs[0]);
    replaced.push_back(users[0]);
    return true;
  }

  Program& program_;
  Uses uses_;
};

}  // namespace

void narrow_logits(Program& program) {
  Narrowing narrowing(program);
  for (Instruction& instruction : program.instructions) narrowing.apply(instruction);
  std::vector<Instruction> kept;
  for (Instruction& instruction : program.instructions) {
    if (std::ranges::count(narrowing.replaced, &instruction) == 0) kept.push_back(std::move(instruction));
  }
  program.instructions = std::move(kept);
  if (is_enabled("dead_code")) remove_dead_code(program);
}

}  // namespace tare
