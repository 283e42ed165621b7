#include <algorithm>

#include "program/passes/passes.h"

namespace tare {

void remove_dead_code(Program& program) {
  // A write may cover part of a buffer only, so once a buffer is needed, so is every earlier write to it.
  std::vector<bool> needed;
  for (const Buffer& buffer : program.buffers) needed.push_back(!buffer.is_temporary());

  for (auto at = program.instructions.rbegin(); at != program.instructions.rend(); ++at) {
    const bool may_report = at->site != 0;
    if (may_report ||
        std::ranges::any_of(at->outputs, [&](const View& view) { return needed[view.buffer]; })) {
      for (const View& view : at->inputs) needed[view.buffer] = true;
    } else {
      at->op = nullptr;
    }
  }
  std::erase_if(program.instructions,
                [](const Instruction& instruction) { return instruction.op == nullptr; });
}

}  // namespace tare
