#include "planning/replica_plan.h"

#include <numeric>

#include "base/thread_state.h"
#include "update/op.h"

namespace tare::nn {

WithPolicy::WithPolicy(const StepTrace& trace, const MemoryPolicy& policy) : program(trace.program) {
  const Scoped threads(this_thread.threads, trace.threads);  // Workspaces may depend on the thread count.
  evicted = apply_policy(program, policy);
}

std::size_t StepTrace::gradient_bytes() const {
  const std::vector<Lifetime> lives = lifetimes(program);
  std::set<int> gradients;
  for (const Instruction& instruction : program.instructions) {
    const auto* update = dynamic_cast<const Update*>(instruction.op.get());
    for (std::size_t i = 0; update != nullptr && i < instruction.inputs.size(); i += update->rule.inputs())
      gradients.insert(instruction.inputs[i + update->rule.outputs()].buffer);
  }
  std::vector<std::size_t> bytes(program.instructions.size() + 1);
  for (const int gradient : gradients) {
    const Buffer& buffer = program.buffers[gradient];
    if (!buffer.is_temporary() || buffer.device != device) continue;
    bytes[lives[gradient].first] += round_up(buffer.bytes);
    bytes[lives[gradient].last + 1] -= round_up(buffer.bytes);
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return std::ranges::max(bytes);
}

ReplicaPlan::ReplicaPlan(const StepTrace& trace, WithPolicy applied)
    : device(trace.device),
      program(std::move(applied.program)),
      evicted(applied.evicted),
      layout(program),
      gradient_bytes(trace.gradient_bytes()) {
  const auto add = [&](const std::shared_ptr<Storage>& block) {
    if (counted_bytes(device, block->owner(), block->bytes()) > 0) persistent.push_back(block);
  };
  for (const std::shared_ptr<Storage>& block : trace.arguments) {
    if (block->device() == device) add(block);
  }
  for (const Buffer& buffer : program.buffers) {
    if (buffer.storage == nullptr) continue;
    // Tensors that the user has put on the default device would be on the planned GPU.
    const bool would_move = DryRun::is_for_card() && buffer.owner.kind == memory::Kind::tensor;
    if (buffer.device == device || would_move) add(buffer.storage);
  }
}

std::size_t ReplicaPlan::arena_bytes(bool is_pinned) const {
  const ArenaLayout::Region* region = layout.region(device, is_pinned);
  return region != nullptr ? region->bytes : 0;
}

std::size_t ReplicaPlan::temporary_bytes() const {
  std::size_t bytes = arena_bytes();
  for (const Buffer& buffer : program.buffers) {
    if (buffer.role == Buffer::Role::result && buffer.device == device)
      bytes += counted_bytes(device, buffer.owner, buffer.bytes);
  }
  return bytes;
}

int tightest(const StepTrace& trace, MemoryPolicy policy, double most_extra_time, int most, int precision) {
  const auto reaches = [&](int tightness) {
    policy.tightness = tightness;
    const Evicted evicted = WithPolicy(trace, policy).evicted;
    return evicted.is_on_target && evicted.extra_time <= most_extra_time;
  };
  if (most < MemoryPolicy::most_tightness && reaches(most)) return most;
  int reached = 0;
  for (int missed = most + 1; missed - reached > precision;) {
    const int middle = (reached + missed) / 2;
    (reaches(middle) ? reached : missed) = middle;
  }
  return reached;
}

}  // namespace tare::nn
