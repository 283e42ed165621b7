// The caching allocator: a cap, owners, statistics and stream order, over a Heap that finds the addresses.
//
// Note [Stream order]
//
// All free memory is ordered on the device's main stream. A block that only that stream used is reusable the
// moment the host frees it, since whatever uses it next is queued later. Another stream must call use_on()
// before it touches a block: it then waits for the main stream, and the block, once freed, is held until it
// has caught up.
//
// One mutex guards everything, the heap included.
#pragma once

#include <tare/core/memory.h>

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/owner.h"
#include "memory/heap.h"
#include "memory/stream.h"

namespace tare {

struct Capacity {
  Device device = {};
  Bytes total = {};
  /// What the process needs on the device besides tensors. Blocks and cache always leave room for it.
  Bytes overhead = {};
};

class Allocator {
 public:
  TARE_BACK_END_API Allocator(Capacity capacity, std::unique_ptr<Heap> heap, Stream& main);

  /// Null for 0 bytes. Throws OutOfMemory.
  std::byte* allocate(std::size_t bytes, OwnerTag owner);
  void free(std::byte* block) noexcept;
  /// See Note [Stream order].
  void use_on(std::byte* block, Stream& stream);

  /// Says what a block holds, for owners().
  void itemise(std::byte* block, std::shared_ptr<const std::vector<memory::Owner>> parts);
  /// For tests: serves this many more requests, then none until it is called with nothing.
  void refuse_after(std::optional<std::size_t> requests);

  /// Throws if set_limit() would.
  void check_limit(const memory::Limit& limit);
  void set_limit(const memory::Limit& limit);
  TARE_BACK_END_API void release_cache();
  void reset_peak();
  memory::Stats stats() const;
  std::vector<memory::Owner> owners() const;
  Occupancy occupancy();
  /// To hold across fork(), so that the child does not find it held by a thread that it lacks.
  std::mutex& mutex() { return mutex_; }
  /// The most that it takes without a cap.
  Bytes usable() const { return capacity_.total - capacity_.overhead; }

 private:
  struct Block {
    std::size_t bytes = 0;
    OwnerTag owner = {};
    std::vector<Stream*> other_streams = {};
    std::shared_ptr<const std::vector<memory::Owner>> parts = {};
  };
  struct Held {
    std::byte* block;
    std::size_t bytes;
    std::vector<std::unique_ptr<Event>> until;
  };
  enum class Wait : bool { no, yes };

  // These expect the mutex to be held.
  std::optional<Bytes> checked_cap(const memory::Limit& limit);
  void reclaim_held(Wait wait);
  memory::Stats current_stats() const;
  std::vector<memory::Owner> current_owners() const;

  mutable std::mutex mutex_;
  Capacity capacity_;
  std::unique_ptr<Heap> heap_;
  Stream& main_;
  std::unordered_map<std::byte*, Block> blocks_;
  std::vector<Held> held_;
  std::optional<Bytes> cap_;
  std::size_t live_ = 0;
  std::size_t peak_ = 0;
  std::size_t allocations_ = 0;
  std::size_t most_allocations_ = SIZE_MAX;
};

}  // namespace tare
