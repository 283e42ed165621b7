#include "program/layout.h"

#include <algorithm>

#include "memory/heap.h"
#include "program/packing.h"

namespace tare {

ArenaLayout::ArenaLayout(Program& program) : lives(lifetimes(program)) {
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    const Instruction& instruction = program.instructions[i];
    workspaces.push_back(-1);
    if (instruction.workspace_bytes == 0) continue;
    workspaces.back() = program.add({.device = instruction.device,
                                     .bytes = instruction.workspace_bytes,
                                     .owner = {instruction.owner.layer, memory::Kind::workspace}});
    lives.push_back({i, i});
  }
  offsets.resize(lives.size());

  std::vector<int> left;
  for (int i = 0; i < std::ssize(lives); ++i) {
    if (program.buffers[i].is_temporary() && program.buffers[i].bytes > 0 && lives[i].first >= 0)
      left.push_back(i);
  }
  while (!left.empty()) {
    const Buffer& first = program.buffers[left[0]];
    Region region{first.device, first.is_pinned, 0, 0, 0, {}};
    const auto here =
        std::ranges::stable_partition(left, [&](int i) { return !region.holds(program.buffers[i]); });
    std::vector<LiveBlock> blocks;
    for (const int i : here)
      blocks.push_back({round_up(program.buffers[i].bytes), lives[i].first, lives[i].last});
    const Packing packing = pack(blocks);
    OwnerTotals at_fullest;
    for (int i = 0; i < std::ssize(blocks); ++i) {
      offsets[here[i]] = packing.offsets[i];
      if (blocks[i].first <= packing.fullest && packing.fullest <= blocks[i].last)
        at_fullest.add(program.buffers[here[i]].owner, blocks[i].bytes);
    }
    regions.push_back({region.device, region.is_pinned, packing.bytes, packing.least_bytes, packing.fullest,
                       std::make_shared<const std::vector<memory::Owner>>(at_fullest.largest_first())});
    left.erase(here.begin(), here.end());
  }
}

const ArenaLayout::Region* ArenaLayout::region(Device device, bool is_pinned) const {
  const auto found = std::ranges::find_if(
      regions, [&](const Region& each) { return each.device == device && each.is_pinned == is_pinned; });
  return found != regions.end() ? &*found : nullptr;
}

}  // namespace tare
