// A ReLU keeps its output for the backward pass. Before max pooling, that output is often the largest tensor
// of a step, and it is not needed: only the largest element of each window gets a gradient, and that
// element's value is the pooling's output. So this pass applies the ReLU's gradient to the small pooled
// tensor, before the pooling's gradient, which is also less work.
//
// The ReLU itself can then run after the pooling. That changes which element of a window is selected only if
// no element is positive, and then the gradient is zero anyway.
#include "dispatch/elementwise.h"
#include "passes/passes.h"
#include "passes/uses.h"
#include "pool/op.h"

namespace tare {
namespace {

const Elementwise* applies(const Instruction& instruction, std::string_view function) {
  const auto* op = dynamic_cast<const Elementwise*>(instruction.op.get());
  return op != nullptr && op->function == function ? op : nullptr;
}

std::shared_ptr<Op> resized(const Elementwise& op, const Shape& shape) {
  auto smaller = std::make_shared<Elementwise>(op);
  smaller->shape = shape;
  return smaller;
}

/// Each rewrite swaps two instructions, so no other instruction moves.
class Rewriting {
 public:
  explicit Rewriting(Program& program) : program_(program), uses_(program) {}

  void swap_if_pooled(Instruction& mask) {
    const Elementwise* relu = applies(mask, "ReluGradient");
    if (relu == nullptr || mask.inputs.size() != 2) return;
    Instruction* spread = uses_.only_writer<PoolGradient>(mask.inputs[0]);
    if (spread == nullptr || spread->inputs.size() != 2 || uses_.readers(mask.inputs[0]).size() != 1) return;
    Instruction* pool = uses_.only_writer<Pool>(spread->inputs[1]);
    if (pool == nullptr || uses_.only_writer<Pool>(pool->outputs[0]) != pool ||
        !uses_.is_whole(mask.outputs[0]))
      return;
    const View activation = mask.inputs[1];
    if (pool->inputs[0].buffer != activation.buffer || !uses_.is_whole(activation) ||
        !uses_.is_whole(pool->inputs[0]))
      return;

    const View middle = temporary(mask.inputs[0], pool->outputs[0].spec);
    Instruction later = *spread;
    later.inputs[0] = middle;
    later.outputs[0].buffer = mask.outputs[0].buffer;
    *spread = {resized(*relu, middle.spec.shape),
               mask.device,
               {spread->inputs[0], pool->outputs[0]},
               {middle},
               mask.owner};
    mask = std::move(later);
    // On a GPU the ReLU costs nothing where it is, because it fuses with the bias.
    if (pool->device.is_cpu() && uses_.readers(activation).size() == 2 &&
        uses_.readers(pool->outputs[1]).size() == 1)
      pool_first(*pool);
  }

 private:
  void pool_first(Instruction& pool) {
    Instruction* activate = uses_.only_writer<Elementwise>(pool.inputs[0]);
    const Elementwise* relu = activate != nullptr ? applies(*activate, "Relu") : nullptr;
    if (relu == nullptr || !uses_.is_whole(activate->inputs[0]) ||
        activate->inputs[0].spec.dtype != pool.inputs[0].spec.dtype)
      return;
    const View middle = temporary(pool.outputs[0], pool.outputs[0].spec);
    Instruction earlier = pool;
    earlier.inputs[0].buffer = activate->inputs[0].buffer;
    earlier.outputs[0] = middle;
    pool = {resized(*relu, middle.spec.shape), pool.device, {middle}, {pool.outputs[0]}, pool.owner};
    *activate = std::move(earlier);
  }

  View temporary(const View& like, const TensorSpec& spec) {
    Buffer buffer = program_.buffers[like.buffer];
    buffer.bytes = spec.bytes();
    return {program_.add(buffer), spec};
  }

  Program& program_;
  Uses uses_;
};

}  // namespace

void move_relu_past_pooling(Program& program) {
  Rewriting rewriting(program);
  for (Instruction& instruction : program.instructions) rewriting.swap_if_pooled(instruction);
}

}  // namespace tare
