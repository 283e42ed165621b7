#include "memory/paged_heap.h"

#include <algorithm>

namespace tare {

PagedHeap::PagedHeap(std::unique_ptr<PageProvider> provider)
    : provider_(std::move(provider)), page_size_(provider_->page_size()), addresses_(provider_->addresses()) {
  add_hole(0, addresses_.size());
}

std::byte* PagedHeap::take(std::size_t bytes, std::size_t cap) {
  // Use the best-fitting hole, from its start. A hole starts at a page boundary or at the end of a live
  // block, so a block never occupies more new pages than its size needs.
  const std::size_t size = round_up(bytes);
  const auto hole = holes_by_size_.lower_bound({size, 0});
  if (hole == holes_by_size_.end() || size > cap) return nullptr;
  const auto [hole_size, offset] = *hole;

  const PageRange range = pages_under(offset, size);
  if (pages_.size() < range.last) pages_.resize(range.last);
  count_block(range, +1);  // Count first, so that trim() spares the cached pages that this block will use.
  try {
    if (occupied() > cap || !map_missing(range, cap)) {
      count_block(range, -1);
      return nullptr;
    }
  } catch (...) {
    count_block(range, -1);
    throw;
  }

  remove_hole(offset, hole_size);
  if (hole_size > size) add_hole(offset + size, hole_size - size);
  provider_->annotate(addresses_.subspan(offset, bytes), true);
  return &addresses_[offset];
}

void PagedHeap::give_back(std::byte* block, std::size_t bytes) noexcept {
  std::size_t offset = block - addresses_.data();
  std::size_t size = round_up(bytes);
  provider_->annotate({block, size}, false);
  count_block(pages_under(offset, size), -1);

  if (const auto after = holes_by_offset_.find(offset + size); after != holes_by_offset_.end()) {
    size += after->second;
    remove_hole(after->first, after->second);
  }
  if (const auto next = holes_by_offset_.lower_bound(offset); next != holes_by_offset_.begin()) {
    if (const auto [before, before_size] = *std::prev(next); before + before_size == offset) {
      remove_hole(before, before_size);
      offset = before;
      size += before_size;
    }
  }
  add_hole(offset, size);
}

void PagedHeap::trim(std::size_t target) {
  // Trim from the highest address down, since best fit tends to reuse low addresses.
  const auto cached = [&](std::size_t page) { return pages_[page].mapped && pages_[page].blocks == 0; };
  for (std::size_t last = pages_.size(); last > 0 && reserved() > target;) {
    const std::size_t excess = mapped_pages_ - target / page_size_;
    std::size_t first = last;
    while (first > 0 && last - first < excess && cached(first - 1)) --first;
    if (first == last) {
      --last;
      continue;
    }
    provider_->unmap(addresses_of({first, last}));
    mapped_pages_ -= last - first;
    while (last > first) pages_[--last].mapped = false;
  }
}

Occupancy PagedHeap::occupancy() const {
  Occupancy use{occupied(), page_size_};
  for (const auto& [offset, bytes] : holes_by_offset_) {
    const std::size_t next_page = round_up(offset, page_size_);
    if (offset + bytes == addresses_.size()) {
      use.bytes -= next_page - offset;
    } else if (next_page + page_size_ <= offset + bytes) {
      ++use.gaps;
    }
  }
  return use;
}

bool PagedHeap::map_missing(PageRange range, std::size_t cap) {
  for (std::size_t first = range.first; first < range.last; ++first) {
    std::size_t last = first;
    while (last < range.last && !pages_[last].mapped) ++last;
    if (last == first) continue;

    const std::span<std::byte> run = addresses_of({first, last});
    trim(cap - run.size());
    if (!provider_->map(run)) {  // The system is short of memory, so release our cache and retry.
      trim(0);
      if (!provider_->map(run)) return false;
    }
    provider_->annotate(run, false);
    mapped_pages_ += last - first;
    while (first < last) pages_[first++].mapped = true;
  }
  return true;
}

PagedHeap::PageRange PagedHeap::pages_under(std::size_t offset, std::size_t bytes) const {
  return {offset / page_size_, (offset + bytes - 1) / page_size_ + 1};
}

std::span<std::byte> PagedHeap::addresses_of(PageRange range) const {
  return addresses_.subspan(range.first * page_size_, (range.last - range.first) * page_size_);
}

void PagedHeap::count_block(PageRange range, int change) noexcept {
  for (std::size_t i = range.first; i < range.last; ++i) {
    if (pages_[i].blocks == 0) ++occupied_pages_;
    pages_[i].blocks += change;
    if (pages_[i].blocks == 0) --occupied_pages_;
  }
}

void PagedHeap::add_hole(std::size_t offset, std::size_t bytes) {
  holes_by_offset_.emplace(offset, bytes);
  holes_by_size_.emplace(bytes, offset);
}

void PagedHeap::remove_hole(std::size_t offset, std::size_t bytes) {
  holes_by_offset_.erase(offset);
  holes_by_size_.erase({bytes, offset});
}

}  // namespace tare
