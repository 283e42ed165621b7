#include <algorithm>
#include <ranges>

#include "passes/passes.h"
#include "replica/collectives.h"

namespace tare {

void remove_dead_code(Program& program) {
  // A write may cover part of a buffer only, so once a buffer is needed, so is every earlier write to it.
  std::vector<bool> needed;
  for (const Buffer& buffer : program.buffers) needed.push_back(!buffer.is_temporary());

  for (Instruction& instruction : std::views::reverse(program.instructions)) {
    const bool may_report = instruction.site != 0;
    if (may_report || instruction.op->traits().is_collective ||
        std::ranges::any_of(instruction.outputs, [&](const View& view) { return needed[view.buffer]; })) {
      for (const View& view : instruction.inputs) needed[view.buffer] = true;
    } else {
      instruction.op = nullptr;
    }
  }
  std::erase_if(program.instructions,
                [](const Instruction& instruction) { return instruction.op == nullptr; });
}

}  // namespace tare
