#include "trace/interpreter.h"

#include <algorithm>
#include <ranges>

#include "device/backend.h"
#include "dispatch/registry.h"
#include "passes/passes.h"

namespace tare {
namespace {

void* first_element(const Binding& binding, const TensorSpec& spec) {
  if (spec.shape.elements() == 0) return nullptr;
  return binding.storage->data() + binding.shift +
         spec.offset * static_cast<std::int64_t>(size_of(spec.dtype));
}

void give_memory(const Buffer& buffer, Binding& binding) {
  const OwnerScope owner(buffer.owner.layer, buffer.owner.kind);
  if (binding.storage == nullptr) binding.storage = std::make_shared<Storage>(buffer.device, buffer.bytes);
  if (!binding.storage->has_memory()) binding.storage->allocate();
}

}  // namespace

void run_op_by_op(Program program, std::vector<Binding> bindings, std::vector<bool>& written) {
  remove_dead_code(program);
  const std::vector<Lifetime> lives = lifetimes(program);
  written.resize(program.buffers.size());
  std::vector<void*> operands;
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    const Instruction& instruction = program.instructions[i];
    operands.clear();
    instruction.for_each_view([&](const View& view) {
      give_memory(program.buffers[view.buffer], bindings[view.buffer]);
      operands.push_back(first_element(bindings[view.buffer], view.spec));
    });
    for (const View& view : instruction.outputs) written[view.buffer] = true;

    stop_if_retired();
    const OwnerScope owner(instruction.owner.layer, instruction.owner.kind);
    run_kernel(*instruction.op, instruction.signature(), operands, instruction.site);
    if (writes_to_host(program, instruction)) backend(instruction.device).synchronize();
    instruction.for_each_view([&](const View& view) {
      if (lives[view.buffer].last == i) bindings[view.buffer].storage = nullptr;
    });
  }
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    if (bindings[i].storage != nullptr) give_memory(program.buffers[i], bindings[i]);
  }
}

void salvage(Program program, std::vector<Binding> bindings, std::vector<bool> unknown) noexcept {
  const Scoped<DryRun*> for_real(this_thread.dry_run, nullptr);
  const auto is_own = [&](std::size_t buffer) {
    return program.buffers[buffer].is_temporary() || program.buffers[buffer].role == Buffer::Role::result;
  };
  for (std::size_t i = 0; i < unknown.size(); ++i)
    unknown[i] = !is_own(i) && (unknown[i] || !bindings[i].storage->has_memory());

  // Go forward to find the values that can be computed, then backward to keep those that the results need.
  for (Instruction& instruction : program.instructions) {
    bool is_unknown = instruction.op->traits().is_collective;
    instruction.for_each_view([&](const View& view) { is_unknown = is_unknown || unknown[view.buffer]; });
    for (const View& view : instruction.outputs) is_unknown = is_unknown || !is_own(view.buffer);
    for (const View& view : instruction.outputs) unknown[view.buffer] = is_unknown;
    if (is_unknown) instruction.op = nullptr;
  }
  std::vector<bool> needed(unknown.size());
  for (std::size_t i = 0; i < unknown.size(); ++i) {
    if (program.buffers[i].role != Buffer::Role::result) continue;
    bindings[i].storage->discard();
    needed[i] = !unknown[i];
    if (unknown[i]) bindings[i].storage = nullptr;
  }
  for (Instruction& instruction : std::views::reverse(program.instructions)) {
    if (std::ranges::none_of(instruction.outputs, [&](const View& view) { return needed[view.buffer]; }))
      instruction.op = nullptr;
    for (const View& view : instruction.inputs)
      needed[view.buffer] = needed[view.buffer] || instruction.op != nullptr;
  }
  program.erase_dropped();

  for (std::size_t i = 0; i < bindings.size(); ++i) {
    if (!is_own(i) && !needed[i]) bindings[i].storage = nullptr;
  }
  try {
    std::vector<bool> written;
    run_op_by_op(program, bindings, written);
  } catch (const std::exception&) {  // The caller is already reporting another error.
    for (std::size_t i = 0; i < bindings.size(); ++i) {
      if (is_own(i) && bindings[i].storage != nullptr) bindings[i].storage->discard();
    }
  }
}

}  // namespace tare
