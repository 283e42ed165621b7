// The memory behind a tensor.
#pragma once

#include <tare/core/device.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/owner.h"
#include "memory/heap.h"

namespace tare {

class Account;
class Allocator;
class ShardedTable;
class Storage;

/// Returns the bytes that the cap and the statistics count for a block. They do not count data sets on the
/// host.
inline std::size_t counted_bytes(Device device, OwnerTag owner, std::size_t bytes) {
  return device.is_cpu() && owner.kind == memory::Kind::data ? 0 : round_up(bytes);
}

/// An object that is released along with some Storage, such as a replica's copy of a weight or its optimizer
/// state.
class Follower {
 public:
  virtual ~Follower() = default;
  virtual void release() noexcept = 0;
  /// If this object is sharing the memory of `source`, switches it back to its own memory.
  virtual void stop_showing(Storage& /*source*/) noexcept {}
};

/// A block of memory, shared by a tensor and its views.
class Storage final : public Follower {
 public:
  Storage(Device device, std::size_t bytes) : device_(device), bytes_(bytes) {}
  ~Storage() override;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// Allocates the memory, attributing it to the owner that was current at construction. It is never called
  /// under ShapesOnly.
  void allocate();
  /// Undoes allocate(), for memory that will never be filled.
  void discard() noexcept;
  /// Uses external memory, such as a mapped file, instead of allocating. It must have `block_alignment`.
  void borrow(std::shared_ptr<std::byte> memory);
  /// Returns a pointer that keeps the memory alive for another library, even after release(). From then on
  /// the block counts as borrowed.
  std::shared_ptr<std::byte> lend();
  bool is_borrowed() const { return borrowed_ != nullptr; }
  bool has_memory() const { return allocator_ != nullptr || borrowed_ != nullptr; }

  /// Frees the block and its followers, at the user's request.
  void release() noexcept override;
  bool is_released() const { return is_released_; }
  void add_follower(const std::shared_ptr<Follower>& follower);

  /// Marks the block as a dry run's stand-in for memory that a real step would allocate. See Note [Dry runs].
  void mark_planned() { is_planned_ = true; }
  bool is_planned() const { return is_planned_; }
  /// Returns whether the block exists outside the function that is being traced.
  bool is_lasting() const { return has_memory() || is_planned_; }

  /// Charges the block to this thread's budget from now on, unless it is already charged to a budget.
  void join_budget();
  const Account* account() const { return account_.get(); }

  Device device() const { return device_; }
  std::size_t bytes() const { return bytes_; }
  OwnerTag owner() const { return owner_; }
  std::byte* data() const { return shown_.load(std::memory_order_relaxed); }
  // These three implement Note [Shared weights]. Both blocks must have equal contents and the same allocator.
  /// Makes data() point to the memory that `other` uses. This block's own allocation is kept for later.
  void share(const Storage& other) { shown_ = other.data(); }
  /// Stops sharing, and copies the values to memory that no other block uses. If the shared memory is this
  /// block's own allocation, it first swaps allocations with `other`, which must be one of the sharers.
  void leave(Storage& other) noexcept;
  void stop_showing(Storage& source) noexcept override {
    if (data() == source.data() && data() != data_) leave(source);
  }
  /// Returns whether the block holds one replica's rows of a sharded table.
  bool is_part() const { return !table.expired(); }

  std::atomic<std::uint64_t> version = 0;  ///< Counts writes in place.
  std::atomic<int> tensors = 0;            ///< Counts the tensors that use this block, apart from Saved ones.
  std::atomic<bool> has_variable = false;  ///< Some tensor that uses this block is, or was, a variable.
  /// Each replica updates one part of the block, and then gathers the other parts.
  std::atomic<bool> is_updated_in_parts = false;
  /// A replica has written to the block other than by a sharded update.
  std::atomic<bool> is_written_whole = false;
  bool is_from_shard = false;  ///< The values were computed from one shard of a batch. See BatchSplit.
  /// Writes are rejected, because this is a copy that a user could mistake for a view.
  bool is_read_only = false;
  int number_in_trace = -1;           ///< Assigned by the trace that created the block.
  std::weak_ptr<ShardedTable> table;  ///< The sharded table whose rows the block holds, if any.

 private:
  /// Members that few blocks need, which are allocated separately to keep Storage small.
  struct Ties {
    std::vector<std::weak_ptr<Follower>> followers;
  };

  void take_from(Allocator& allocator);

  Device device_;
  std::size_t bytes_;
  OwnerTag owner_ = this_thread.owner;
  Allocator* allocator_ = nullptr;
  std::byte* data_ = nullptr;
  std::atomic<std::byte*> shown_ = nullptr;
  std::shared_ptr<std::byte> borrowed_;
  std::shared_ptr<Account> account_;
  std::unique_ptr<Ties> ties_;
  bool is_planned_ = false, is_released_ = false;
};

}  // namespace tare
