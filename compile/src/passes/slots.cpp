#include "passes/passes.h"

namespace tare {

void copy_arguments_to_slots(Program& program) {
  const std::vector<Lifetime> lives = lifetimes(program);
  std::vector<bool> written(lives.size());
  for (const Instruction& instruction : program.instructions) {
    for (const View& view : instruction.outputs) written[view.buffer] = true;
  }

  std::vector<int> slot_of(lives.size(), -1);
  std::vector<Instruction> copies;
  for (int i = 0; i < std::ssize(lives); ++i) {
    const Buffer buffer = program.buffers[i];
    if (buffer.role != Buffer::Role::argument || buffer.device.is_cpu() || buffer.bytes == 0) continue;
    // An argument that only the first instruction reads does not split a graph. A non-contiguous argument is
    // skipped because its copy, gaps included, could be far larger than its values.
    if (lives[i].last <= 0 || written[i] || !buffer.given || !buffer.given->is_contiguous()) continue;
    slot_of[i] =
        program.add({Buffer::Role::temporary, buffer.device, buffer.bytes, {nullptr, memory::Kind::input}});
    copies.push_back(copy_between(program, i, slot_of[i], *buffer.given));
  }

  for (Instruction& instruction : program.instructions) {
    for (View& view : instruction.inputs)
      view.buffer = slot_of[view.buffer] >= 0 ? slot_of[view.buffer] : view.buffer;
  }
  program.instructions.insert(program.instructions.begin(), copies.begin(), copies.end());
}

}  // namespace tare
