#include "passes/rematerialisation.h"

#include <algorithm>
#include <climits>

#include "replica/collectives.h"

namespace tare {
namespace {

void add_once(std::vector<int>& list, int item) {
  if (list.empty() || list.back() != item) list.push_back(item);
}

/// Returns whether the instruction can be repeated to recompute `buffer`. Gradients are never recomputed,
/// because each depends on the gradients of all later layers.
bool has_no_other_effect(const Program& program, const Instruction& instruction, int buffer) {
  const auto is_harmless = [&](const View& output) {
    const Buffer& written = program.buffers[output.buffer];
    return written.is_temporary() && written.device == instruction.device &&
           (output.buffer == buffer ||
            std::ranges::count(instruction.inputs, output.buffer, &View::buffer) == 0);
  };
  return instruction.op->traits().repeatable && !instruction.op->traits().is_collective &&
         instruction.owner.kind != memory::Kind::gradient &&
         std::ranges::all_of(instruction.outputs, is_harmless);
}

/// Returns the last instruction at which the value that `reader` read from `source` is still available.
int available_until(const Rematerialisation& source, int reader) {
  const auto next_write = std::ranges::upper_bound(source.writers, reader);
  if (!source.is_evictable) return next_write != source.writers.end() ? *next_write - 1 : INT_MAX;
  return next_write != source.writers.end() ? -1 : std::max(source.last_use(), source.repeatable_until);
}

/// Completes the analysis of `buffer` when its last writer is reached. By then each of its sources is either
/// analysed too, or cannot be used for recomputing.
void complete(const Program& program, std::vector<Rematerialisation>& all, int buffer) {
  Rematerialisation& remat = all[buffer];
  remat.repeatable_until = INT_MAX;
  for (const int writer : remat.writers) {
    const Instruction& instruction = program.instructions[writer];
    remat.time += time_of(instruction);
    if (!has_no_other_effect(program, instruction, buffer)) remat.repeatable_until = -1;
    for (const View& input : instruction.inputs) {
      if (input.buffer == buffer) continue;
      Rematerialisation& source = all[input.buffer];
      remat.repeatable_until = std::min(remat.repeatable_until, available_until(source, writer));
      if (!source.is_evictable) continue;
      add_once(remat.sources, input.buffer);
      add_once(source.users, buffer);
    }
  }
}

}  // namespace

int Rematerialisation::next_use(int now) const {
  const auto next = std::ranges::lower_bound(uses, now);
  return next != uses.end() ? *next : -1;
}

double time_of(const Instruction& instruction) {
  constexpr double flops_per_byte = 16;  // Roughly the ratio for float32, on both CPUs and GPUs.
  double time = instruction.op->flops(instruction.signature()) / flops_per_byte;
  instruction.for_each_view([&](const View& view) {
    if (std::ranges::count(view.spec.strides, 0) == 0) time += static_cast<double>(view.spec.bytes());
  });
  return time;
}

std::vector<Rematerialisation> rematerialisations(const Program& program, Device device, std::size_t small) {
  std::vector<Rematerialisation> all(program.buffers.size());
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Buffer& buffer = program.buffers[i];
    all[i].is_evictable = buffer.is_temporary() && buffer.device == device && buffer.bytes > small;
  }
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    program.instructions[i].for_each_view([&](const View& view) { add_once(all[view.buffer].uses, i); });
    for (const View& view : program.instructions[i].outputs) add_once(all[view.buffer].writers, i);
  }
  // A buffer that is read before it is written cannot be restored.
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    for (const View& view : program.instructions[i].inputs) {
      Rematerialisation& remat = all[view.buffer];
      remat.is_evictable &= !remat.writers.empty() && remat.writers[0] < i;
    }
  }
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    for (const View& view : program.instructions[i].outputs) {
      const Rematerialisation& remat = all[view.buffer];
      if (remat.is_evictable && remat.writers.back() == i && remat.time == 0)
        complete(program, all, view.buffer);
    }
  }
  return all;
}

}  // namespace tare
