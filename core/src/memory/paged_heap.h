// Note [Addresses are free, pages are not]
//
// A cache of separately allocated segments fragments: a segment with one live block can neither be returned
// nor merged with its neighbour. This heap instead reserves one address range, several times the size of the
// device, and maps pages only under the blocks that it hands out. A page whose last block is gone stays
// mapped, as cache, until the cap or the user wants it back. So holes cost addresses but no memory, pointers
// never move, and a request succeeds whenever the pages with live data plus the pages of the request fit
// under the cap.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "memory/heap.h"

namespace tare {

/// Virtual memory: mmap on the host, CUDA's virtual memory management on a GPU.
class PageProvider {
 public:
  virtual ~PageProvider() = default;

  virtual std::size_t page_size() const = 0;
  /// The reserved range, aligned to a page.
  virtual std::span<std::byte> addresses() const = 0;
  /// Backs whole pages with memory. If the system refuses, maps none of them and returns false.
  virtual bool map(std::span<std::byte> pages) = 0;
  /// Waits until the device is done with the pages, then returns their memory.
  virtual void unmap(std::span<std::byte> pages) = 0;
  /// Tells a memory checker which bytes belong to a block.
  virtual void annotate(std::span<std::byte> /*bytes*/, bool /*live*/) noexcept {}
};

class TARE_BACK_END_API PagedHeap final : public Heap {
 public:
  explicit PagedHeap(std::unique_ptr<PageProvider> provider);

  std::byte* take(std::size_t bytes, std::size_t cap) override;
  void give_back(std::byte* block, std::size_t bytes) noexcept override;
  void trim(std::size_t target) override;
  std::size_t reserved() const override { return mapped_pages_ * page_size_; }
  std::size_t occupied() const override { return occupied_pages_ * page_size_; }
  Occupancy occupancy() const override;

 private:
  struct Page {
    std::uint32_t blocks = 0;
    bool mapped = false;
  };
  struct PageRange {
    std::size_t first, last;  // Half open.
  };

  PageRange pages_under(std::size_t offset, std::size_t bytes) const;
  std::span<std::byte> addresses_of(PageRange range) const;
  void count_block(PageRange range, int change) noexcept;
  bool map_missing(PageRange range, std::size_t cap);
  void add_hole(std::size_t offset, std::size_t bytes);
  void remove_hole(std::size_t offset, std::size_t bytes);

  std::unique_ptr<PageProvider> provider_;
  std::size_t page_size_;
  std::span<std::byte> addresses_;

  std::vector<Page> pages_;  // Up to the highest page used so far.
  std::size_t mapped_pages_ = 0;
  std::size_t occupied_pages_ = 0;

  // Unused address ranges, with neighbours merged.
  std::map<std::size_t, std::size_t> holes_by_offset_;
  std::set<std::pair<std::size_t, std::size_t>> holes_by_size_;
};

}  // namespace tare
