#include "planning/sketch.h"

#include "runtime/thread.h"

namespace tare::nn {
namespace {

Evicted economise_as(const Draft& draft, Program& program, const Economy& economy) {
  const Scoped threads(thread_settings().threads, draft.threads);  // A kernel's workspace may depend on them.
  return economise(program, economy);
}

}  // namespace

Sketch::Sketch(const Draft& draft, const Economy& economy)
    : device(draft.device),
      program(draft.program),
      evicted(economise_as(draft, program, economy)),
      layout(program) {
  const auto add = [&](const std::shared_ptr<Storage>& block) {
    if (counted_bytes(device, block->owner(), block->bytes()) > 0) lasting.push_back(block);
  };
  for (const std::shared_ptr<Storage>& block : draft.arguments) {
    if (block->device() == device) add(block);
  }
  for (const Buffer& buffer : program.buffers) {
    if (buffer.storage == nullptr) continue;
    // What the user has put on the default device would be on the card.
    const bool would_move = Rehearsal::is_for_card() && buffer.owner.kind == memory::Kind::tensor;
    if (buffer.device == device || would_move) add(buffer.storage);
  }
}

std::size_t Sketch::arena_bytes(bool is_pinned) const {
  const Layout::Region* region = layout.region(device, is_pinned);
  return region != nullptr ? region->bytes : 0;
}

std::size_t Sketch::passing_bytes() const {
  std::size_t bytes = arena_bytes();
  for (const Buffer& buffer : program.buffers) {
    if (buffer.role == Buffer::Role::result && buffer.device == device)
      bytes += counted_bytes(device, buffer.owner, buffer.bytes);
  }
  return bytes;
}

int tightest(const Draft& draft, Economy economy, double most_extra_time) {
  int reached = 0;
  for (int missed = Economy::most_tightness + 1; missed - reached > 1;) {
    economy.tightness = (reached + missed) / 2;
    Program program = draft.program;
    const Evicted evicted = economise_as(draft, program, economy);
    (evicted.is_on_target && evicted.extra_time <= most_extra_time ? reached : missed) = economy.tightness;
  }
  return reached;
}

}  // namespace tare::nn
