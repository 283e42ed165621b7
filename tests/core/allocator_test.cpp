// Tests the allocator's policy, using fake pages and streams that can be inspected.
#include "memory/allocator.h"

#include <map>
#include <numeric>
#include <random>
#include <set>
#include <thread>

#include "device/headroom.h"
#include "memory/paged_heap.h"
#include "support/expect.h"

namespace tare::test {
namespace {

constexpr std::size_t page = 4096;

struct FakePages : PageProvider {
  std::size_t page_size() const override { return page; }
  std::span<std::byte> addresses() const override { return range; }
  bool map(std::span<std::byte> pages) override {
    if (mapped.size() + pages.size() / page > available) return false;
    for (std::size_t i = 0; i < pages.size(); i += page)
      EXPECT_TRUE(mapped.insert(page_of(&pages[i])).second);
    return true;
  }
  void unmap(std::span<std::byte> pages) override {
    for (std::size_t i = 0; i < pages.size(); i += page) EXPECT_EQ(mapped.erase(page_of(&pages[i])), 1);
  }
  std::size_t page_of(const std::byte* address) const { return (address - range.data()) / page; }

  mutable std::vector<std::byte> range = std::vector<std::byte>(2048 * page);
  std::set<std::size_t> mapped;
  std::size_t available = SIZE_MAX;
};

/// A fake stream whose work finishes only when the test says so, or when someone waits for it.
struct FakeStream : Stream {
  struct Point : Event {
    Point(FakeStream& stream, int position) : stream(stream), position(position) {}
    bool passed() const override { return stream.done >= position; }
    void synchronize() const override { stream.done = std::max(stream.done, position); }
    FakeStream& stream;
    int position;
  };
  void* handle() const override { return nullptr; }
  std::unique_ptr<Event> record() override { return std::make_unique<Point>(*this, queued); }
  void wait(const Event& event) override { waits_for = dynamic_cast<const Point&>(event).position; }
  void synchronize() override { done = queued; }
  int queued = 0, done = 0, waits_for = -1;
};

struct AllocatorPolicy : testing::Test {
  std::byte* take(std::size_t bytes) { return allocator.allocate(bytes, {}); }

  FakePages* pages = new FakePages;
  FakeStream main, side;
  Allocator allocator{{.total = Bytes(512 * page), .overhead = Bytes(16 * page)},
                      std::make_unique<PagedHeap>(std::unique_ptr<PageProvider>(pages)),
                      main};
};

TEST_F(AllocatorPolicy, ScatteredFreePagesServeOneLargeRequest) {
  allocator.set_limit(Bytes(8 * page));
  std::vector<std::byte*> blocks(8);
  for (std::byte*& block : blocks) block = take(page);
  for (int i = 0; i < 8; i += 2) allocator.free(blocks[i]);
  EXPECT_EQ(allocator.stats().cached, Bytes(4 * page));
  take(4 * page);
  EXPECT_EQ(pages->mapped.size(), 8);
  EXPECT_THROW(take(1), OutOfMemory);
}

TEST_F(AllocatorPolicy, GivesUpItsCacheWhenTheSystemRefuses) {
  pages->available = 6;
  std::byte* first = take(3 * page);
  take(page);
  allocator.free(first);
  std::byte* large = take(5 * page);
  EXPECT_ERROR(take(page), OutOfMemory, "not set", "no more to give");
  allocator.free(large);
  EXPECT_EQ(allocator.stats().live, Bytes(page));
}

TEST_F(AllocatorPolicy, AFractionLeavesRoomForTheOverhead) {
  allocator.set_limit(memory::Fraction(0.5));
  EXPECT_EQ(allocator.stats().limit, Bytes(240 * page));
}

TEST_F(AllocatorPolicy, HoldsABlockUntilOtherStreamsAreDoneWithIt) {
  main.queued = 7;
  std::byte* block = take(page);
  allocator.use_on(block, side);
  EXPECT_EQ(side.waits_for, 7) << "the block's last user may still be queued on the main stream";
  ++side.queued;
  allocator.free(block);
  EXPECT_NE(take(page), block);
  EXPECT_EQ(side.done, 0) << "with memory to spare, the host does not wait";
  side.synchronize();
  EXPECT_EQ(take(page), block);
}

TEST_F(AllocatorPolicy, WaitsForOtherStreamsRatherThanFail) {
  allocator.set_limit(Bytes(page));
  std::byte* block = take(page);
  allocator.use_on(block, side);
  ++side.queued;
  allocator.free(block);
  EXPECT_EQ(take(page), block);
  EXPECT_EQ(side.done, 1);
}

TEST_F(AllocatorPolicy, RandomUseNeverOverlapsBreachesTheCapOrFailsNeedlessly) {
  std::mt19937 random(1);
  std::map<std::byte*, std::size_t> live;
  std::size_t cap = 64;
  allocator.set_limit(Bytes(cap * page));
  int refusals = 0;
  for (int step = 0; step < 20000; ++step) {
    std::set<std::size_t> in_use;
    const std::byte* end = nullptr;
    for (const auto& [block, bytes] : live) {
      ASSERT_GE(block, std::exchange(end, block + bytes));
      for (auto p = pages->page_of(block); p <= pages->page_of(end - 1); ++p) in_use.insert(p);
    }
    ASSERT_TRUE(std::ranges::includes(pages->mapped, in_use));
    ASSERT_LE(pages->mapped.size(), cap);
    ASSERT_EQ(allocator.stats().reserved, Bytes(pages->mapped.size() * page));

    if (const auto choice = random() % 100; choice == 0) {
      cap = std::max<std::size_t>(in_use.size(), 20) + random() % 8;
      allocator.set_limit(Bytes(cap * page));
    } else if (choice < 45 && !live.empty()) {
      allocator.free(live.extract(std::next(live.begin(), static_cast<int>(random() % live.size()))).key());
    } else {
      const std::size_t bytes = 1 + random() % (random() % 2 == 0 ? 900 : 9 * page);
      try {
        ASSERT_TRUE(live.emplace(take(bytes), bytes).second);
      } catch (const OutOfMemory&) {
        ++refusals;
        ASSERT_GT(in_use.size() + round_up(bytes, page) / page, cap);
      }
    }
  }
  EXPECT_GT(refusals, 100);
  for (const auto& entry : live) allocator.free(entry.first);
  allocator.release_cache();
  EXPECT_TRUE(pages->mapped.empty());
}

TEST_F(AllocatorPolicy, ThreadsStreamsAndCapsTogether) {
  struct Block {
    std::size_t bytes;
    int busy_until;  // When the side stream finishes with the block, after it is freed.
  };
  // The model's mutex also orders the fake streams, and lets a refusal be compared with what was live.
  std::mutex model;
  std::map<std::byte*, Block> live, freed;
  std::size_t cap = 64;
  int refusals = 0;
  const auto pages_in_use = [&] {
    std::set<std::size_t> in_use;
    for (const auto& [block, state] : live) {
      for (auto p = pages->page_of(block); p <= pages->page_of(block + state.bytes - 1); ++p)
        in_use.insert(p);
    }
    return in_use.size();
  };
  const auto overlaps = [](const auto& entry, const std::byte* block, std::size_t bytes) {
    return entry.first < block + bytes && block < entry.first + entry.second.bytes;
  };
  const auto request = [&](std::size_t bytes, bool on_side) {
    try {
      std::byte* block = take(bytes);
      std::erase_if(freed, [&](const auto& entry) { return entry.second.busy_until <= side.done; });
      for (const auto* blocks : {&live, &freed}) {
        for (const auto& entry : *blocks) ASSERT_FALSE(overlaps(entry, block, bytes));
      }
      if (on_side) allocator.use_on(block, side);
      live[block] = {bytes, on_side ? ++side.queued : 0};
    } catch (const OutOfMemory&) {
      ++refusals;
      ASSERT_GT(pages_in_use() + round_up(bytes, page) / page, cap);
    }
  };
  const auto work = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int step = 0; step < 4000; ++step) {
      allocator.owners();  // Runs concurrently with the other threads' calls.
      const std::lock_guard lock(model);
      if (const auto choice = random() % 100; choice == 0) {
        cap = std::max<std::size_t>(pages_in_use(), 20) + random() % 8;
        allocator.set_limit(Bytes(cap * page));
      } else if (choice < 5) {
        side.done = std::min(side.queued, side.done + 3);
      } else if (choice < 48 && !live.empty()) {
        auto entry = live.extract(std::next(live.begin(), static_cast<int>(random() % live.size())));
        allocator.free(entry.key());
        freed[entry.key()] = entry.mapped();
      } else {
        const std::size_t bytes = 1 + random() % (random() % 2 == 0 ? 900 : 9 * page);
        request(bytes, random() % 3 == 0);
      }
      ASSERT_LE(pages->mapped.size(), cap);
    }
  };
  allocator.set_limit(Bytes(cap * page));
  {
    std::vector<std::jthread> threads;
    for (const unsigned seed : {1, 2, 3, 4}) threads.emplace_back(work, seed);
  }
  EXPECT_GT(refusals, 100);
  for (const auto& entry : live) allocator.free(entry.first);
  allocator.release_cache();
  EXPECT_TRUE(pages->mapped.empty());
}

TEST_F(AllocatorPolicy, WhatACeilingRequiresIsEnough) {
  std::mt19937 random(1);
  std::vector<std::byte*> live;
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::size_t> sizes(1 + random() % 6);
    for (std::size_t& bytes : sizes) bytes = round_up(1 + random() % (3 * page));
    const Ceiling ceiling{.use = allocator.occupancy()};
    allocator.set_limit(ceiling.required(std::reduce(sizes.begin(), sizes.end()), sizes.size()));
    for (const std::size_t bytes : sizes) ASSERT_NO_THROW(live.push_back(take(bytes)));
    std::ranges::shuffle(live, random);
    for (const std::size_t kept = random() % 30; live.size() > kept; live.pop_back())
      allocator.free(live.back());
  }
}

}  // namespace
}  // namespace tare::test
