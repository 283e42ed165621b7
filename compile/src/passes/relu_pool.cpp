// A ReLU keeps its output for its gradient. Before max pooling, that is often the largest tensor of a step,
// and it is not needed: only each window's winner gets a gradient, and its value is the pooled one. So this
// pass masks the gradient before it is spread, which is also less work.
//
// The ReLU itself can then follow the pooling. That changes a winner only where the gradient is masked.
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

/// Each rewriting swaps the roles of two instructions, so no other moves.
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
    // On a GPU the ReLU is free, as it joins the bias.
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

void mask_before_spreading(Program& program) {
  Rewriting rewriting(program);
  for (Instruction& instruction : program.instructions) rewriting.swap_if_pooled(instruction);
}

}  // namespace tare
