// The interface from which an Allocator gets addresses. A heap knows nothing of threads, streams or owners.
#pragma once

#include <cstddef>

namespace tare {

/// This alignment suits every vector instruction, cuBLAS and cuDNN. Sizes are rounded up to it too.
inline constexpr std::size_t block_alignment = 256;

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit = block_alignment) {
  return (bytes + unit - 1) / unit * unit;
}

/// The state of a heap, in enough detail to bound the pages that further blocks would occupy.
struct Occupancy {
  std::size_t bytes = 0;  ///< The size of the occupied pages, minus the unused end of the last page.
  std::size_t page = 1;
  /// The number of gaps between blocks that contain a whole page. Filling such a gap can waste up to a page.
  std::size_t gaps = 0;
};

class Heap {
 public:
  virtual ~Heap() = default;

  /// Returns a new block. Returns null if reserved() would exceed `cap` even with an empty cache, or if the
  /// system refuses.
  virtual std::byte* take(std::size_t bytes, std::size_t cap) = 0;
  virtual void give_back(std::byte* block, std::size_t bytes) noexcept = 0;
  /// Returns cached memory to the system until reserved() is at most `target`, or none is left.
  virtual void trim(std::size_t target) = 0;

  /// Returns the bytes held from the system.
  virtual std::size_t reserved() const = 0;
  /// Returns the part of reserved() that trim() cannot release.
  virtual std::size_t occupied() const = 0;
  virtual Occupancy occupancy() const { return {.bytes = occupied()}; }
};

}  // namespace tare
