// Finding the best packing is NP-hard. Placing the blocks one by one at the lowest free offset comes close,
// if a few different orders are tried. A segment tree over time keeps the placement from taking quadratic
// time.
#include "program/packing.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <numeric>

namespace tare {
namespace {

/// A set of address ranges. Adjacent ranges are merged, so a stack of blocks is one entry.
class Ranges {
 public:
  void add(std::size_t begin, std::size_t end) {
    auto at = begin_by_end_.lower_bound(begin);
    for (; at != begin_by_end_.end() && at->second <= end; at = begin_by_end_.erase(at)) {
      begin = std::min(begin, at->second);
      end = std::max(end, at->first);
    }
    begin_by_end_.emplace_hint(at, end, begin);
  }

  /// Returns the lowest offset, at or after `offset`, at which `bytes` bytes are free.
  std::size_t next_gap(std::size_t offset, std::size_t bytes) const {
    for (auto at = begin_by_end_.upper_bound(offset);
         at != begin_by_end_.end() && at->second < offset + bytes; ++at) {
      offset = at->first;
    }
    return offset;
  }

 private:
  std::map<std::size_t, std::size_t> begin_by_end_;
};

class Timeline {
 public:
  explicit Timeline(int times)
      : leaves_(static_cast<int>(std::bit_ceil<unsigned>(times))), nodes_(2 * leaves_) {}

  std::size_t place(const LiveBlock& block) {
    inside_.clear();
    above_.clear();
    find(1, 0, leaves_ - 1, block);

    std::size_t offset = 0;
    for (std::size_t before = 1; offset != before;) {
      before = offset;
      for (const Node* node : above_) offset = node->throughout.next_gap(offset, block.bytes);
      for (const Node* node : inside_) offset = node->ever.next_gap(offset, block.bytes);
    }

    for (Node* node : above_) node->ever.add(offset, offset + block.bytes);
    for (Node* node : inside_) {
      node->ever.add(offset, offset + block.bytes);
      node->throughout.add(offset, offset + block.bytes);
    }
    return offset;
  }

 private:
  /// The addresses that are in use at some time in the node's span, and those in use throughout the span.
  /// Both leave out the blocks that are stored in the node's ancestors.
  struct Node {
    Ranges ever, throughout;
  };

  void find(int node, int first, int last, const LiveBlock& block) {
    if (last < block.first || first > block.last) return;
    if (first >= block.first && last <= block.last) {
      inside_.push_back(&nodes_[node]);
      return;
    }
    above_.push_back(&nodes_[node]);
    find(2 * node, first, (first + last) / 2, block);
    find(2 * node + 1, (first + last) / 2 + 1, last, block);
  }

  int leaves_;
  std::vector<Node> nodes_;
  std::vector<Node*> inside_, above_;
};

std::vector<std::size_t> bytes_over_time(const std::vector<LiveBlock>& blocks, int times) {
  std::vector<std::size_t> change(times + 1);
  for (const LiveBlock& block : blocks) {
    change[block.first] += block.bytes;
    change[block.last + 1] -= block.bytes;
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return change;
}

/// Blocks with a higher priority are placed first.
using Priority = double (*)(const LiveBlock&);
constexpr Priority priorities[] = {
    [](const LiveBlock& t) { return static_cast<double>(t.bytes); },
    [](const LiveBlock& t) { return static_cast<double>(t.last - t.first); },
    [](const LiveBlock& t) { return static_cast<double>(t.bytes) * (t.last - t.first + 1); },
    [](const LiveBlock& t) { return static_cast<double>(t.last); },
    [](const LiveBlock& t) { return static_cast<double>(-t.first); },
};

}  // namespace

Packing pack(const std::vector<LiveBlock>& blocks) {
  if (blocks.empty()) return {};
  const int times = std::ranges::max(blocks, {}, &LiveBlock::last).last + 1;
  const std::vector<std::size_t> alive = bytes_over_time(blocks, times);
  const auto fullest = std::ranges::max_element(alive);
  Packing best{{}, SIZE_MAX, *fullest, static_cast<int>(fullest - alive.begin())};

  // Accept 0.5% of waste, or 4% when there are so many blocks that each attempt is slow.
  const std::size_t share_of_gaps = blocks.size() < 20'000 ? 200 : 25;
  const auto is_good = [&] { return best.bytes - best.least_bytes <= best.least_bytes / share_of_gaps; };
  std::vector<std::size_t> order(blocks.size()), best_order;
  // Packs the blocks in `order`, and returns the position in `order` of the block that ends highest.
  const auto try_order = [&] {
    Timeline timeline(times);
    Packing packing{std::vector<std::size_t>(blocks.size()), 0, best.least_bytes, best.fullest};
    auto highest = order.begin();
    for (auto i = order.begin(); i != order.end(); ++i) {
      const std::size_t end = (packing.offsets[*i] = timeline.place(blocks[*i])) + blocks[*i].bytes;
      if (end > packing.bytes) highest = i;
      packing.bytes = std::max(packing.bytes, end);
    }
    if (packing.bytes < best.bytes) {
      best = std::move(packing);
      best_order = order;
    }
    return highest;
  };

  for (const Priority priority : priorities) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return priority(blocks[i]); });
    try_order();
    if (is_good()) return best;
  }
  // Refine the best order by moving the block that ends highest to the front, for a bounded number of rounds.
  order = best_order;
  for (std::size_t round = 0; round < std::min<std::size_t>(32, 8192 / blocks.size()) && !is_good();
       ++round) {
    const auto highest = try_order();
    std::rotate(order.begin(), highest, highest + 1);
  }
  return best;
}

}  // namespace tare
