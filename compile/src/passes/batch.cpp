// Merges consecutive, independent calls of an op into one call, if the op's traits allow batching.
#include <algorithm>

#include "passes/passes.h"

namespace tare {
namespace {

bool are_alike(const Instruction& a, const Instruction& b) {
  const Op& first = *a.op;
  const Op& second = *b.op;
  return first.traits().batches && typeid(first) == typeid(second) && a.device == b.device &&
         a.site == b.site && a.outputs[0].spec.dtype == b.outputs[0].spec.dtype &&
         first.settings() == second.settings();
}

}  // namespace

void batch_calls(Program& program) {
  std::vector<Instruction> kept;
  // For each buffer, the size of `kept` when the buffer was last read, and when it was last written.
  std::vector<std::size_t> read_in(program.buffers.size());
  std::vector<std::size_t> written_in(program.buffers.size());

  for (Instruction& next : program.instructions) {
    bool independent = !kept.empty();
    next.for_each_view([&](const View& view) { independent &= written_in[view.buffer] != kept.size(); });
    for (const View& view : next.outputs) independent &= read_in[view.buffer] != kept.size();

    if (!independent || !are_alike(kept.back(), next)) {
      kept.push_back({.op = next.op, .device = next.device, .owner = next.owner, .site = next.site});
    }
    for (const View& view : next.inputs) read_in[kept.back().inputs.emplace_back(view).buffer] = kept.size();
    for (const View& view : next.outputs)
      written_in[kept.back().outputs.emplace_back(view).buffer] = kept.size();
  }
  program.instructions = std::move(kept);
}

}  // namespace tare
