// The caching allocator. It adds a cap, ownership, statistics and stream ordering to a Heap, which chooses
// the addresses.
//
// Note [Stream order]
//
// Frees are ordered on the device's main stream. A block that only the main stream has used can be reused as
// soon as the host frees it, because its next user is queued later on the same stream. Before another stream
// touches a block, call use_on(). That stream then waits for the main stream. When the block is freed, it is
// held back until that stream has finished the work queued so far.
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
  /// Device memory that the process needs besides tensors. The allocator always leaves this much free.
  Bytes overhead = {};
};

class Allocator {
 public:
  TARE_BACK_END_API Allocator(Capacity capacity, std::unique_ptr<Heap> heap, Stream& main);

  /// Returns a new block, or null for 0 bytes. Throws OutOfMemory on failure.
  std::byte* allocate(std::size_t bytes, OwnerTag owner);
  void free(std::byte* block) noexcept;
  /// See Note [Stream order].
  void use_on(std::byte* block, Stream& stream);

  /// Records a breakdown of an arena block's contents, for owners().
  void itemise(std::byte* block, std::shared_ptr<const std::vector<memory::Owner>> parts);
  /// For tests: serves this many more requests, and then fails all of them until it is called with
  /// std::nullopt.
  void refuse_after(std::optional<std::size_t> requests);

  /// Throws if set_limit() would.
  void check_limit(const memory::Limit& limit);
  void set_limit(const memory::Limit& limit);
  TARE_BACK_END_API void release_cache();
  void reset_peak();
  memory::Stats stats() const;
  std::vector<memory::Owner> owners() const;
  Occupancy occupancy();
  /// The mutex must be held across fork(). Otherwise the child could inherit it locked by a thread that the
  /// child does not have.
  std::mutex& mutex() { return mutex_; }
  /// Returns the most memory that the allocator uses when there is no cap.
  Bytes usable() const { return capacity_.total - capacity_.overhead; }

 private:
  struct Block {
    std::size_t bytes = 0;
    OwnerTag owner = {};
    std::vector<Stream*> other_streams = {};
    std::shared_ptr<const std::vector<memory::Owner>> parts = {};
  };
  /// A freed block that other streams may still be using.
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
