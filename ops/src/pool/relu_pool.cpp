// A ReLU keeps its output for its gradient. Before max pooling, that is often the largest tensor of a step,
// and it is not needed: only each window's winner gets a gradient, and its value is the pooled one. So this
// pass masks the gradient before it is spread, which is also less work.
#include "pool/op.h"
#include "program/passes/passes.h"
#include "tensor/elementwise.h"

namespace tare {
namespace {

/// The instructions that touch a buffer.
struct Touches {
  std::vector<int> writers, readers;
};

class Rewriting {
 public:
  explicit Rewriting(Program& program) : program_(program), touches_(program.buffers.size()) {
    for (int i = 0; i < std::ssize(program.instructions); ++i) {
      for (const View& view : program.instructions[i].inputs) touches_[view.buffer].readers.push_back(i);
      for (const View& view : program.instructions[i].outputs) touches_[view.buffer].writers.push_back(i);
    }
  }

  /// Swaps the two instructions' roles, so no other moves.
  void swap_if_pooled(Instruction& mask) {
    const auto* relu = dynamic_cast<const Elementwise*>(mask.op.get());
    if (relu == nullptr || relu->function != "ReluGradient" || mask.inputs.size() != 2) return;
    Instruction* spread = only_writer<PoolGradient>(mask.inputs[0]);
    if (spread == nullptr || spread->inputs.size() != 2 ||
        touches_[mask.inputs[0].buffer].readers.size() != 1)
      return;
    const Instruction* pool = only_writer<Pool>(spread->inputs[1]);
    if (pool == nullptr || only_writer<Pool>(pool->outputs[0]) != pool || !is_whole(mask.outputs[0])) return;
    const View activation = mask.inputs[1];
    if (pool->inputs[0].buffer != activation.buffer || !is_whole(activation) || !is_whole(pool->inputs[0]))
      return;

    const TensorSpec pooled = pool->outputs[0].spec;
    Buffer masked = program_.buffers[mask.inputs[0].buffer];
    masked.bytes = pooled.bytes();
    const View middle{program_.add(masked), pooled};
    Instruction later = *spread;
    later.inputs[0] = middle;
    later.outputs[0].buffer = mask.outputs[0].buffer;
    auto smaller = std::make_shared<Elementwise>(*relu);
    smaller->shape = pooled.shape;
    *spread = {smaller, mask.device, {spread->inputs[0], pool->outputs[0]}, {middle}, mask.owner};
    mask = std::move(later);
  }

 private:
  bool is_whole(const View& view) const {
    const Buffer& buffer = program_.buffers[view.buffer];
    return view.buffer < std::ssize(touches_) && buffer.is_temporary() && view.spec.is_contiguous() &&
           view.spec.bytes() == buffer.bytes && touches_[view.buffer].writers.size() == 1;
  }

  template <class TheOp>
  Instruction* only_writer(const View& view) const {
    if (!is_whole(view)) return nullptr;
    Instruction& writer = program_.instructions[touches_[view.buffer].writers[0]];
    return dynamic_cast<const TheOp*>(writer.op.get()) != nullptr ? &writer : nullptr;
  }

  Program& program_;
  std::vector<Touches> touches_;
};

void mask_before_spreading(Program& program) {
  Rewriting rewriting(program);
  for (Instruction& instruction : program.instructions) rewriting.swap_if_pooled(instruction);
}

const bool is_registered = supply_pass("relu_pool", mask_before_spreading);

}  // namespace
}  // namespace tare
