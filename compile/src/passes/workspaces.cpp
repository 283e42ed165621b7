// Chooses the kernel of each instruction, which also determines its workspace.

#include "dispatch/registry.h"
#include "passes/passes.h"
#include "tensor/dry_run.h"

namespace tare {

void choose_kernel(Instruction& instruction, bool saves_workspace) {
  const OwnerScope owner(instruction.owner.layer, memory::Kind::workspace);
  Signature signature = instruction.signature();
  signature.saves_workspace = instruction.saves_workspace = saves_workspace;
  if (DryRun::is_for_card()) {
    instruction.workspace_bytes = instruction.op->workspace_bound(signature);
    return;
  }
  instruction.kernel = prepare(*instruction.op, signature);
  instruction.workspace_bytes = instruction.kernel->workspace_bytes;
}

void prepare_kernels(Program& program) {
  for (Instruction& instruction : program.instructions) choose_kernel(instruction, false);
}

void shrink_workspaces(Program& program) {
  for (Instruction& instruction : program.instructions) {
    if (instruction.workspace_bytes == 0) continue;
    Instruction other = instruction;
    choose_kernel(other, true);
    if (other.workspace_bytes < instruction.workspace_bytes) instruction = std::move(other);
  }
}

void restore_workspaces(Program& program) {
  const std::vector<std::size_t> alive = bytes_over_time(program, main_device(program));
  const std::size_t peak = std::ranges::max(alive);
  for (std::size_t i = 0; i < program.instructions.size(); ++i) {
    Instruction& instruction = program.instructions[i];
    if (!instruction.saves_workspace) continue;
    Instruction fast = instruction;
    choose_kernel(fast, false);
    if (alive[i] - round_up(instruction.workspace_bytes) + round_up(fast.workspace_bytes) <= peak)
      instruction = std::move(fast);
  }
}

}  // namespace tare
