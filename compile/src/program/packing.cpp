// The best packing is NP-hard to find. Placing blocks one by one at the lowest free offset comes close, in
// one of a few orders, and a segment tree over time keeps that from taking quadratic time.
#include "program/packing.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <numeric>

namespace tare {
namespace {

/// Address ranges. Those that touch are merged, so a stack of blocks is one entry.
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

  /// The lowest offset from `offset` on at which `bytes` are free.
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

  std::size_t place(const Tenant& tenant) {
    inside_.clear();
    above_.clear();
    find(1, 0, leaves_ - 1, tenant);

    std::size_t offset = 0;
    for (std::size_t before = 1; offset != before;) {
      before = offset;
      for (const Node* node : above_) offset = node->throughout.next_gap(offset, tenant.bytes);
      for (const Node* node : inside_) offset = node->ever.next_gap(offset, tenant.bytes);
    }

    for (Node* node : above_) node->ever.add(offset, offset + tenant.bytes);
    for (Node* node : inside_) {
      node->ever.add(offset, offset + tenant.bytes);
      node->throughout.add(offset, offset + tenant.bytes);
    }
    return offset;
  }

 private:
  /// What is taken at some time in the node's span, and at all times; both leave out what its ancestors hold.
  struct Node {
    Ranges ever, throughout;
  };

  void find(int node, int first, int last, const Tenant& tenant) {
    if (last < tenant.first || first > tenant.last) return;
    if (first >= tenant.first && last <= tenant.last) {
      inside_.push_back(&nodes_[node]);
      return;
    }
    above_.push_back(&nodes_[node]);
    find(2 * node, first, (first + last) / 2, tenant);
    find(2 * node + 1, (first + last) / 2 + 1, last, tenant);
  }

  int leaves_;
  std::vector<Node> nodes_;
  std::vector<Node*> inside_, above_;
};

std::vector<std::size_t> bytes_over_time(const std::vector<Tenant>& tenants, int times) {
  std::vector<std::size_t> change(times + 1);
  for (const Tenant& tenant : tenants) {
    change[tenant.first] += tenant.bytes;
    change[tenant.last + 1] -= tenant.bytes;
  }
  std::partial_sum(change.begin(), change.end(), change.begin());
  return change;
}

/// Higher goes first.
using Priority = double (*)(const Tenant&);
constexpr Priority priorities[] = {
    [](const Tenant& t) { return static_cast<double>(t.bytes); },
    [](const Tenant& t) { return static_cast<double>(t.last - t.first); },
    [](const Tenant& t) { return static_cast<double>(t.bytes) * (t.last - t.first + 1); },
    [](const Tenant& t) { return static_cast<double>(t.last); },
    [](const Tenant& t) { return static_cast<double>(-t.first); },
};

}  // namespace

Packing pack(const std::vector<Tenant>& tenants) {
  if (tenants.empty()) return {};
  const int times = std::ranges::max(tenants, {}, &Tenant::last).last + 1;
  const std::vector<std::size_t> alive = bytes_over_time(tenants, times);
  const auto fullest = std::ranges::max_element(alive);
  Packing best{{}, SIZE_MAX, *fullest, static_cast<int>(fullest - alive.begin())};

  // Each try at so many blocks takes a good part of a second.
  const std::size_t share_of_gaps = tenants.size() < 20'000 ? 200 : 25;
  const auto is_good = [&] { return best.bytes - best.least_bytes <= best.least_bytes / share_of_gaps; };
  std::vector<std::size_t> order(tenants.size()), best_order;
  // Returns the place in the order of the block that ends highest.
  const auto try_order = [&] {
    Timeline timeline(times);
    Packing packing{std::vector<std::size_t>(tenants.size()), 0, best.least_bytes, best.fullest};
    auto highest = order.begin();
    for (auto i = order.begin(); i != order.end(); ++i) {
      const std::size_t end = (packing.offsets[*i] = timeline.place(tenants[*i])) + tenants[*i].bytes;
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
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return priority(tenants[i]); });
    try_order();
    if (is_good()) return best;
  }
  // Then the block that sticks out goes first, for as many rounds as take a few milliseconds.
  order = best_order;
  for (std::size_t round = 0; round < std::min<std::size_t>(32, 8192 / tenants.size()) && !is_good();
       ++round) {
    const auto highest = try_order();
    std::rotate(order.begin(), highest, highest + 1);
  }
  return best;
}

}  // namespace tare
