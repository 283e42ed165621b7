// Where an Allocator gets addresses from. A heap knows nothing of threads, streams or owners.
#pragma once

#include <cstddef>

namespace tare {

/// Enough for every vector instruction, cuBLAS and cuDNN. Sizes are rounded up to it too.
inline constexpr std::size_t block_alignment = 256;

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit = block_alignment) {
  return (bytes + unit - 1) / unit * unit;
}

/// Enough to bound the pages that more blocks would occupy.
struct Occupancy {
  std::size_t bytes = 0;  ///< Of occupied pages, less what the next block would share of the last.
  std::size_t page = 1;
  std::size_t gaps = 0;  ///< Between blocks, with a whole page in them. Filling one can waste up to a page.
};

class Heap {
 public:
  virtual ~Heap() = default;

  /// Null if reserved() would exceed `cap` even after giving up all that is cached, or if the system refuses.
  virtual std::byte* take(std::size_t bytes, std::size_t cap) = 0;
  virtual void give_back(std::byte* block, std::size_t bytes) noexcept = 0;
  /// Returns cached memory to the system until reserved() is at most `target`, or none is left.
  virtual void trim(std::size_t target) = 0;

  /// Bytes held from the system.
  virtual std::size_t reserved() const = 0;
  /// The part of reserved() that trim() cannot return.
  virtual std::size_t occupied() const = 0;
  virtual Occupancy occupancy() const { return {.bytes = occupied()}; }
};

}  // namespace tare
