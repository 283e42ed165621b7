// On the CPU, merges a matmul with the element-wise ops that follow it, such as a bias, an activation and a
// residual addition. These ops are then applied to each block of the product while the block is in the cache.
#include <algorithm>

#include "dispatch/elementwise.h"
#include "matmul/with_epilogue.h"
#include "passes/formula.h"
#include "passes/passes.h"
#include "passes/uses.h"

namespace tare {
namespace {

std::optional<Instruction> as_fused(const Program& program, int index) {
  const Op* op = program.instructions[index].op.get();
  if (dynamic_cast<const Elementwise*>(op) != nullptr) return as_one_formula(program, {&index, 1}, {});
  const auto* fused = dynamic_cast<const Fused*>(op);
  return fused != nullptr && !fused->sum ? std::optional(program.instructions[index]) : std::nullopt;
}

std::optional<Instruction> joined(const Program& program, const Uses& uses, int index) {
  const Instruction& first = program.instructions[index];
  const auto* product = dynamic_cast<const MatMul*>(first.op.get());
  if (product == nullptr || !first.device.is_cpu() || first.inputs.size() != 2 ||
      !uses.is_whole(first.outputs[0]))
    return std::nullopt;
  const View& result = first.outputs[0];
  const std::optional<Instruction> next = as_fused(program, index + 1);
  if (!next || std::ranges::count(next->inputs, result.buffer, &View::buffer) != 1) return std::nullopt;
  const auto read = std::ranges::find(next->inputs, result.buffer, &View::buffer);
  const auto is_an_operand = [&](const View& output) {
    return std::ranges::count(first.inputs, output.buffer, &View::buffer) > 0;
  };
  // A product with one column runs faster transposed, and that kernel has no epilogue.
  if (!uses.is_whole(*read) || std::ranges::any_of(next->outputs, is_an_operand) ||
      result.spec.shape[-1] == 1)
    return std::nullopt;

  const auto input = static_cast<int>(read - next->inputs.begin());
  const auto can_hold_product = [&](int output) {
    const View& view = next->outputs[output];
    return uses.readers(result).size() == 1 && view.spec.dtype == result.spec.dtype &&
           may_overwrite(program, *next, input, output) &&
           std::ranges::count(next->inputs, view.buffer, &View::buffer) == 0;
  };
  int output = 0;
  while (output < std::ssize(next->outputs) && !can_hold_product(output)) ++output;

  Instruction both = first;
  both.op = std::make_shared<MatMulWithEpilogue>(*product, static_cast<const Fused&>(*next->op), read->spec,
                                                 input, output);
  std::ranges::remove_copy(next->inputs, std::back_inserter(both.inputs), result.buffer, &View::buffer);
  both.outputs = next->outputs;
  if (output == std::ssize(next->outputs)) both.outputs.push_back(result);
  return both;
}

}  // namespace

void join_epilogues(Program& program) {
  const Uses uses(program);
  std::vector<Instruction> kept;
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    std::optional<Instruction> both =
        i + 1 < std::ssize(program.instructions) ? joined(program, uses, i) : std::nullopt;
    kept.push_back(both ? std::move(*both) : program.instructions[i]);
    if (both) ++i;
  }
  program.instructions = std::move(kept);
}

}  // namespace tare
