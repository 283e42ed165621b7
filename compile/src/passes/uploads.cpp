#include "autograd/copy.h"
#include "passes/passes.h"

namespace tare {

void gather_uploads(Program& program) {
  std::vector<int> writes(program.buffers.size());
  for (const Instruction& instruction : program.instructions) {
    for (const View& view : instruction.outputs) ++writes[view.buffer];
  }
  const auto uploads_a_constant = [&](const Instruction& instruction) {
    const auto* op = dynamic_cast<const Transfer*>(instruction.op.get());
    if (op == nullptr || op->direction != Transfer::Direction::upload) return false;
    const View& to = instruction.outputs[0];
    const Buffer& buffer = program.buffers[to.buffer];
    return writes[instruction.inputs[0].buffer] == 0 && writes[to.buffer] == 1 && buffer.is_temporary() &&
           to.spec.bytes() == buffer.bytes;
  };

  std::size_t bytes_left = (1_MiB).count();
  std::vector<Instruction> uploads, rest;
  std::vector<int> stand_in(program.buffers.size(), -1);
  for (Instruction& instruction : program.instructions) {
    for (View& view : instruction.inputs)
      view.buffer = stand_in[view.buffer] >= 0 ? stand_in[view.buffer] : view.buffer;
    if (!uploads_a_constant(instruction)) {
      rest.push_back(std::move(instruction));
      continue;
    }
    const View& from = instruction.inputs[0];
    const auto earlier = std::ranges::find_if(uploads, [&](const Instruction& other) {
      const View& theirs = other.inputs[0];
      return other.device == instruction.device && theirs.buffer == from.buffer &&
             theirs.spec.offset == from.spec.offset && theirs.spec.dtype == from.spec.dtype &&
             theirs.spec.bytes() == from.spec.bytes();
    });
    if (earlier != uploads.end()) {
      stand_in[instruction.outputs[0].buffer] = earlier->outputs[0].buffer;
    } else {
      // Large uploads stay where they are, because moving them would hold their memory for longer.
      const bool moves = from.spec.bytes() <= bytes_left;
      if (moves) bytes_left -= from.spec.bytes();
      (moves ? uploads : rest).push_back(std::move(instruction));
    }
  }
  uploads.insert(uploads.end(), std::make_move_iterator(rest.begin()), std::make_move_iterator(rest.end()));
  program.instructions = std::move(uploads);
}

}  // namespace tare
