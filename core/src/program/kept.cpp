#include "program/kept.h"

#include "dispatch/mode.h"
#include "program/executable.h"
#include "program/passes/passes.h"
#include "replica/collectives.h"

namespace tare {

void give_memory(Program& program, const std::vector<Kept>& kept) {
  for (const auto& [buffer, storage] : kept) {
    storage->allocate();
    const Buffer external{Buffer::Role::external, storage->device(), storage->bytes(), storage->owner(),
                          storage};
    if (program.buffers[buffer].role != Buffer::Role::argument) {
      program.buffers[buffer] = external;
    } else if (const TensorSpec spec = program.buffers[buffer].given; spec.shape.elements() > 0) {
      program.instructions.push_back(copy_between(program, buffer, program.add(external), spec));
    }
  }
}

void salvage(Program program, const std::vector<Kept>& kept) {
  if (kept.empty()) return;
  const Scoped<Rehearsal*> for_real(Rehearsal::active, nullptr);
  std::vector<bool> unknown;
  for (Buffer& buffer : program.buffers) {
    unknown.push_back(buffer.role == Buffer::Role::argument ||
                      (buffer.storage != nullptr && !buffer.storage->has_memory()));
    if (buffer.role == Buffer::Role::result) buffer.role = Buffer::Role::temporary;
  }
  for (const Instruction& instruction : program.instructions) {
    for (const View& view : instruction.outputs)
      unknown[view.buffer] = !program.buffers[view.buffer].is_temporary();
  }
  std::vector<Instruction> known;
  for (const Instruction& instruction : program.instructions) {
    bool is_unknown = instruction.site != 0 || is_collective(*instruction.op);  // It may be what failed.
    instruction.for_each_view([&](const View& view) { is_unknown = is_unknown || unknown[view.buffer]; });
    for (const View& view : instruction.outputs) unknown[view.buffer] = is_unknown;
    if (!is_unknown) known.push_back(instruction);
  }
  program.instructions = std::move(known);

  std::vector<Kept> computable;
  for (const Kept& one : kept) {
    one.storage->discard();
    if (!unknown[one.buffer]) computable.push_back(one);
  }
  try {
    give_memory(program, computable);
    remove_dead_code(program);
    prepare_kernels(program);
    Arena arena;
    Executable(std::move(program)).run(arena);
  } catch (const Error&) {  // The caller is about to throw the first error.
    for (const Kept& one : computable) one.storage->discard();
  }
}

}  // namespace tare
