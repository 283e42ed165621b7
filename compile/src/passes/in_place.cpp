// Lets ops write their output over an input that is not needed again.
#include <algorithm>
#include <numeric>

#include "passes/passes.h"

namespace tare {
namespace {

/// Returns whether each output element would lie exactly on the input element that it is computed from.
bool may_share(const Program& program, const Instruction& instruction, int input, int output) {
  const View& from = instruction.inputs[input];
  const View& to = instruction.outputs[output];
  int appearances = 0;
  instruction.for_each_view([&](const View& view) { appearances += view.buffer == from.buffer; });
  return appearances == 1 && program.is_whole_temporary(from) && program.is_whole_temporary(to) &&
         from.spec.bytes() == to.spec.bytes() && size_of(from.spec.dtype) == size_of(to.spec.dtype);
}

}  // namespace

bool may_overwrite(const Program& program, const Instruction& instruction, int input, int output) {
  return instruction.op->may_overwrite(input, output) && may_share(program, instruction, input, output);
}

void reuse_in_place(Program& program) {
  std::vector<Lifetime> lives = lifetimes(program);
  std::vector<int> home(program.buffers.size());
  std::iota(home.begin(), home.end(), 0);

  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    Instruction& instruction = program.instructions[i];
    for (View& view : instruction.inputs) view.buffer = home[view.buffer];
    for (View& view : instruction.outputs) view.buffer = home[view.buffer];

    for (int output = 0; output < std::ssize(instruction.outputs); ++output) {
      int& to = instruction.outputs[output].buffer;
      if (lives[to].first != i || !program.buffers[to].is_temporary()) continue;
      for (int input = 0; input < std::ssize(instruction.inputs); ++input) {
        const int from = instruction.inputs[input].buffer;
        if (lives[from].last != i || !may_overwrite(program, instruction, input, output)) continue;
        lives[from].last = lives[to].last;
        home[to] = from;
        to = from;
        break;
      }
    }
  }
}

}  // namespace tare
