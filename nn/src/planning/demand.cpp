#include "planning/demand.h"

namespace tare::nn {

namespace {

/// Returns `ceiling` as it would be after freeing `blocks`. Only pages that lie wholly within the blocks
/// become free.
Ceiling without(Ceiling ceiling, std::vector<const Storage*> blocks) {
  if (ceiling.kind == Ceiling::Kind::budget)
    std::erase_if(blocks, [](const Storage* block) { return block->account() == nullptr; });
  if (ceiling.kind == Ceiling::Kind::card) return ceiling;
  std::ranges::sort(blocks, std::less(), &Storage::data);
  const std::size_t page = ceiling.use.page;
  for (auto next = blocks.begin(); next != blocks.end();) {
    const auto first = reinterpret_cast<std::uintptr_t>((*next)->data());
    std::uintptr_t last = first;
    for (; next != blocks.end() && reinterpret_cast<std::uintptr_t>((*next)->data()) == last; ++next)
      last += round_up((*next)->bytes());
    ceiling.live = ceiling.live - Bytes(last - first);
    if (last / page * page <= round_up(first, page)) continue;
    ceiling.use.bytes -= last / page * page - round_up(first, page);
    ceiling.use.gaps += page > 1 ? 1 : 0;
  }
  return ceiling;
}

}  // namespace

bool joins_budget(const Storage& block) {
  const memory::Kind kind = block.owner().kind;
  return block.has_memory() && !block.is_planned() && block.account() == nullptr &&
         (kind == memory::Kind::parameter || kind == memory::Kind::optimizer_state);
}

Demand::Demand(Device device, const std::vector<Ceiling>& ceilings, std::span<const Candidate> steps,
               std::span<const Candidate* const> beside, const std::set<std::shared_ptr<Storage>>& replaced)
    : device(device) {
  std::size_t arenas = 0;
  for (std::size_t replica = 0; replica < steps[0].plans.size(); ++replica) {
    if (steps[0].plans[replica].device != device) continue;
    std::size_t largest = 0, gradients = 0;
    for (const Candidate& step : steps) {
      largest = std::max(largest, step.plans[replica].temporary_bytes());
      gradients = std::max(gradients, step.plans[replica].gradient_bytes);
    }
    temporary_bytes += largest;
    gradient_bytes += gradients;
    ++arenas;
    const auto keep = [&](const Candidate& step) {
      persistent.insert(step.plans[replica].persistent.begin(), step.plans[replica].persistent.end());
    };
    std::ranges::for_each(steps, keep);
    for (const Candidate* other : beside) keep(*other);
  }
  for (const auto& block : persistent) persistent_bytes += round_up(block->bytes());

  std::vector<const Storage*> freed;
  for (const auto& block : replaced) {
    if (block->device() == device && block->data() != nullptr && !block->is_planned() &&
        !persistent.contains(block))
      freed.push_back(block.get());
  }
  for (const Ceiling& now : ceilings) {
    const Ceiling each = without(now, freed);
    std::size_t present = 0, added = temporary_bytes, blocks = arenas;
    for (const auto& block : persistent) {
      const bool exists = block->has_memory() && !block->is_planned() && each.kind != Ceiling::Kind::card;
      const bool is_budget = each.kind == Ceiling::Kind::budget;
      if (!exists || (is_budget && joins_budget(*block))) {
        added += round_up(block->bytes());
        ++blocks;
      } else if (!is_budget || block->account() != nullptr) {
        present += round_up(block->bytes());
      }
    }
    // One replica may allocate its arena while another is still tracing, which leaves blocks between the
    // arenas.
    const std::size_t programs = (arenas - 1) * (steps.size() + beside.size());
    const Bytes between(each.use.page > 1 ? 2 * programs * each.use.page : 0);
    const Bytes needed = each.required(added, blocks) + between;
    if (&now != ceilings.data() && needed + ceiling.limit <= required + each.limit) continue;
    ceiling = each;
    required = needed;
    page_slack = needed - each.required(added, 0);
    other_bytes = each.live - Bytes(present);
  }
}

}  // namespace tare::nn
