// A cross-entropy and its gradient compute the same exponentials. If nothing needs the loss before the
// gradient, as in a chunk of logits, this pass computes both in one kernel.
#include "passes/passes.h"
#include "softmax/op.h"

namespace tare {
namespace {

using Result = Softmax::Result;

const Softmax* computing(Result result, const Instruction& instruction) {
  const auto* op = dynamic_cast<const Softmax*>(instruction.op.get());
  return op != nullptr && op->result == result ? op : nullptr;
}

bool is_same(const View& a, const View& b) {
  return a.buffer == b.buffer && a.spec.offset == b.spec.offset && a.spec.shape == b.spec.shape;
}

/// Returns whether `loss` must run before `later`.
bool is_in_the_way(const Program& program, const Instruction& later, const Instruction& loss) {
  // A bad label must be reported before other errors, and before any write to an external.
  bool is = later.site != 0;
  later.for_each_view([&](const View& view) { is = is || view.buffer == loss.outputs[0].buffer; });
  return is || std::ranges::any_of(later.outputs, [&](const View& view) {
           return program.buffers[view.buffer].role == Buffer::Role::external ||
                  std::ranges::count(loss.inputs, view.buffer, &View::buffer) > 0;
         });
}

bool join_to_gradient(const Program& program, const Instruction& loss, std::span<Instruction> rest) {
  const Softmax* op = computing(Result::loss, loss);
  if (op == nullptr) return false;
  for (Instruction& later : rest) {
    const Softmax* gradient = computing(Result::loss_gradient, later);
    if (gradient != nullptr && gradient->smoothing == op->smoothing &&
        is_same(later.inputs[0], loss.inputs[0]) && is_same(later.inputs[1], loss.inputs[1]) &&
        later.inputs[2].buffer != loss.outputs[0].buffer) {
      later.op = std::make_shared<Softmax>(Result::loss_and_gradient, op->smoothing);
      later.outputs.push_back(loss.outputs[0]);
      later.site = loss.site;
      return true;
    }
    if (is_in_the_way(program, later, loss)) break;
  }
  return false;
}

}  // namespace

void merge_loss_and_gradient(Program& program) {
  std::vector<Instruction>& all = program.instructions;
  for (auto each = all.begin(); each != all.end(); ++each) {
    if (join_to_gradient(program, *each, {each + 1, all.end()})) each->op = nullptr;
  }
  program.erase_dropped();
}

}  // namespace tare
