// A weight that is used twice, or in several micro-batches, gets a gradient from each use, and each gradient
// is added to a total. This pass makes the matmuls accumulate straight into the total, so that the separate
// gradients need no memory.
#include <algorithm>

#include "dispatch/elementwise.h"
#include "matmul/op.h"
#include "passes/passes.h"

namespace tare {
namespace {

/// Smaller sums are left alone, so that they round exactly as in an eager step.
constexpr std::size_t least_bytes_of_sum = 1 << 20;

/// Matches the backward pass's `total = total + term` on a large tensor.
bool is_large_sum(const Program& program, const Instruction& instruction) {
  const auto* op = dynamic_cast<const Elementwise*>(instruction.op.get());
  if (op == nullptr || op->op != "accumulate" || instruction.inputs.size() != 2) return false;
  const View &total = instruction.outputs[0], &term = instruction.inputs[1];
  return instruction.inputs[0].buffer == total.buffer && term.buffer != total.buffer &&
         program.is_whole_temporary(total) && program.is_whole_temporary(term) &&
         total.spec.bytes() >= least_bytes_of_sum && term.spec.shape == total.spec.shape &&
         term.spec.dtype == op->compute && total.spec.dtype == op->compute;
}

}  // namespace

void sum_products_in_place(Program& program) {
  const std::vector<Lifetime> lives = lifetimes(program);
  // The instructions so far that touch each buffer.
  std::vector<std::vector<int>> touches(program.buffers.size());
  for (int now = 0; now < std::ssize(program.instructions); ++now) {
    Instruction& sum = program.instructions[now];
    if (is_large_sum(program, sum)) {
      const int total = sum.outputs[0].buffer, term = sum.inputs[1].buffer;
      const auto adds_to_term = [&](int index) {
        const Instruction& product = program.instructions[index];
        const Op& op = *product.op;
        return typeid(op) == typeid(MatMul) && product.outputs[0].buffer == term &&
               program.is_whole_temporary(product.outputs[0]) &&
               product.inputs.size() == (index == lives[term].first ? 2 : 3);
      };
      if (lives[term].last == now && lives[term].first < now && !touches[total].empty() &&
          touches[total].back() < lives[term].first && std::ranges::all_of(touches[term], adds_to_term)) {
        for (const int index : touches[term]) {
          Instruction& product = program.instructions[index];
          product.outputs[0].buffer = total;
          product.inputs.resize(3);
          product.inputs[2] = product.outputs[0];
          touches[total].push_back(index);
        }
        sum.op = nullptr;
        continue;
      }
    }
    sum.for_each_view([&](const View& view) { touches[view.buffer].push_back(now); });
  }
  program.erase_dropped();
}

}  // namespace tare
