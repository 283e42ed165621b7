#include "memory/allocator.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"

namespace tare {

Allocator::Allocator(Capacity capacity, std::unique_ptr<Heap> heap, Stream& main)
    : capacity_(capacity), heap_(std::move(heap)), main_(main) {}

std::byte* Allocator::allocate(std::size_t bytes, OwnerTag owner) {
  if (bytes == 0) return nullptr;
  const std::lock_guard lock(mutex_);
  const std::size_t cap = std::min(cap_.value_or(usable()), usable()).count();
  std::byte* block = nullptr;
  for (const Wait wait : {Wait::no, Wait::yes}) {
    if (block != nullptr || bytes > cap || allocations_ >= most_allocations_) break;
    reclaim_held(wait);
    block = heap_->take(bytes, cap);
  }
  if (block == nullptr)
    throw OutOfMemory({capacity_.device, Bytes(bytes), current_stats(), current_owners()});

  blocks_.emplace(block, Block{bytes, owner});
  live_ += round_up(bytes);
  peak_ = std::max(peak_, live_);
  ++allocations_;
  return block;
}

void Allocator::free(std::byte* block) noexcept {
  if (block == nullptr) return;
  const std::lock_guard lock(mutex_);
  const auto entry = blocks_.extract(block);
  const Block& freed = entry.mapped();
  live_ -= round_up(freed.bytes);
  if (freed.other_streams.empty()) {
    heap_->give_back(block, freed.bytes);
    return;
  }
  try {
    Held held{block, freed.bytes, {}};
    for (Stream* stream : freed.other_streams) held.until.push_back(stream->record());
    held_.push_back(std::move(held));
  } catch (const std::exception& error) {  // The device has failed, so it is safer to leak the block.
    write_log(LogLevel::debug, text("a block on {} is lost: {}", capacity_.device, error.what()));
  }
}

void Allocator::use_on(std::byte* block, Stream& stream) {
  if (block == nullptr || &stream == &main_) return;
  const std::lock_guard lock(mutex_);
  stream.wait(*main_.record());
  std::vector<Stream*>& streams = blocks_.at(block).other_streams;
  if (std::ranges::find(streams, &stream) == streams.end()) streams.push_back(&stream);
}

void Allocator::itemise(std::byte* block, std::shared_ptr<const std::vector<memory::Owner>> parts) {
  const std::lock_guard lock(mutex_);
  blocks_.at(block).parts = std::move(parts);
}

void Allocator::refuse_after(std::optional<std::size_t> requests) {
  const std::lock_guard lock(mutex_);
  most_allocations_ = requests ? allocations_ + *requests : SIZE_MAX;
}

void Allocator::reclaim_held(Wait wait) {
  for (std::size_t i = held_.size(); i-- > 0;) {
    const Held& held = held_[i];
    if (wait == Wait::yes) {
      for (const auto& event : held.until) event->synchronize();
    }
    if (!std::ranges::all_of(held.until, &Event::passed)) continue;
    heap_->give_back(held.block, held.bytes);
    held_.erase(held_.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

std::optional<Bytes> Allocator::checked_cap(const memory::Limit& limit) {
  if (std::holds_alternative<memory::Unlimited>(limit)) return std::nullopt;
  Bytes cap;
  if (const auto* fraction = std::get_if<memory::Fraction>(&limit)) {
    const auto share =
        static_cast<std::size_t>(fraction->value() * static_cast<double>(capacity_.total.count()));
    cap = std::max(Bytes(share) - capacity_.overhead, Bytes(share / 2));
  } else {
    cap = std::get<Bytes>(limit);
  }
  if (Bytes(heap_->occupied()) > cap) reclaim_held(Wait::yes);
  if (Bytes(heap_->occupied()) > cap) {
    fail<ValueError>(
        "set_limit: a cap of {} on {} is below the {} of pages that hold live tensors; free some first{}",
        cap, capacity_.device, Bytes(heap_->occupied()), list_owners("The largest owners", current_owners()));
  }
  return cap;
}

void Allocator::check_limit(const memory::Limit& limit) {
  const std::lock_guard lock(mutex_);
  checked_cap(limit);
}

void Allocator::set_limit(const memory::Limit& limit) {
  const std::lock_guard lock(mutex_);
  const std::optional<Bytes> cap = checked_cap(limit);
  if (cap) heap_->trim(cap->count());
  cap_ = cap;
}

void Allocator::release_cache() {
  const std::lock_guard lock(mutex_);
  reclaim_held(Wait::yes);
  heap_->trim(0);
}

void Allocator::reset_peak() {
  const std::lock_guard lock(mutex_);
  peak_ = live_;
}

memory::Stats Allocator::stats() const {
  const std::lock_guard lock(mutex_);
  return current_stats();
}

std::vector<memory::Owner> Allocator::owners() const {
  const std::lock_guard lock(mutex_);
  return current_owners();
}

Occupancy Allocator::occupancy() {
  const std::lock_guard lock(mutex_);
  reclaim_held(Wait::no);
  return heap_->occupancy();
}

memory::Stats Allocator::current_stats() const {
  return {.live = Bytes(live_),
          .peak = Bytes(peak_),
          .reserved = Bytes(heap_->reserved()),
          .cached = Bytes(heap_->reserved()) - Bytes(live_),
          .limit = cap_,
          .allocations = allocations_};
}

std::vector<memory::Owner> Allocator::current_owners() const {
  OwnerTotals totals, in_arenas;
  for (const auto& [address, block] : blocks_) {
    totals.add(block.owner, round_up(block.bytes));
    if (block.parts != nullptr) in_arenas.add(*block.parts);
  }
  std::vector<memory::Owner> owners = totals.largest_first();
  const auto arenas = std::ranges::find(owners, memory::Kind::arena, &memory::Owner::kind);
  if (arenas != owners.end()) arenas->parts = in_arenas.largest_first();
  return owners;
}

}  // namespace tare
