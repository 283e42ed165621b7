#include <algorithm>
#include <ranges>

#include "passes/passes.h"
#include "replica/collectives.h"

namespace tare {

void remove_dead_code(Program& program) {
  // A write may cover only part of a buffer, so a buffer that is needed makes all earlier writes to it
  // needed.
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
  program.erase_dropped();
}

}  // namespace tare
