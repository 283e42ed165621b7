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

/// What the cap and the statistics count of a block. Data sets on the host are outside them.
inline std::size_t counted_bytes(Device device, OwnerTag owner, std::size_t bytes) {
  return device.is_cpu() && owner.kind == memory::Kind::data ? 0 : round_up(bytes);
}

/// What is of no use without some block, such as a replica's copy or an optimizer's state.
class Follower {
 public:
  virtual ~Follower() = default;
  virtual void release() noexcept = 0;
  /// If it shows the memory of `source`, it goes back to its own.
  virtual void stop_showing(Storage& /*source*/) noexcept {}
};

/// A block of memory, shared by a tensor and its views.
class Storage final : public Follower {
 public:
  Storage(Device device, std::size_t bytes) : device_(device), bytes_(bytes) {}
  ~Storage() override;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  /// Takes the memory, in the name of the owner that was current at construction. Under ShapesOnly this is
  /// never called.
  void allocate();
  /// Undoes that, for memory that will never be filled.
  void discard() noexcept;
  /// Shows memory from elsewhere instead, such as a mapped file. It must be aligned as a block is.
  void borrow(std::shared_ptr<std::byte> memory);
  /// Keeps the memory for someone outside, even after release(). It is from then on borrowed from both.
  std::shared_ptr<std::byte> lend();
  bool is_borrowed() const { return borrowed_ != nullptr; }
  bool has_memory() const { return allocator_ != nullptr || borrowed_ != nullptr; }

  /// Frees it, and its followers, at the user's request.
  void release() noexcept override;
  bool is_released() const { return is_released_; }
  void add_follower(const std::shared_ptr<Follower>& follower);

  /// It stands for memory that a step would take. See Note [Dry runs].
  void imagine() { is_imagined_ = true; }
  bool is_imagined() const { return is_imagined_; }
  /// To a trace: it comes from outside the function.
  bool is_lasting() const { return has_memory() || is_imagined_; }

  /// Charges it to this thread's budget from now on, unless it has one.
  void join_budget();
  const Account* account() const { return account_.get(); }

  Device device() const { return device_; }
  std::size_t bytes() const { return bytes_; }
  OwnerTag owner() const { return owner_; }
  std::byte* data() const { return shown_.load(std::memory_order_relaxed); }
  // For Note [Shared weights]. The two blocks must be equal, and of one allocator.
  /// Shows the memory that `other` shows, and keeps its own.
  void share(const Storage& other) { shown_ = other.data(); }
  /// Moves to memory that no other shows. If all show its own, it trades that with `other`, which is one of
  /// them.
  void leave(Storage& other) noexcept;
  void stop_showing(Storage& source) noexcept override {
    if (data() == source.data() && data() != data_) leave(source);
  }
  bool is_part() const { return !table.expired(); }

  std::atomic<std::uint64_t> version = 0;  ///< Counts writes in place.
  std::atomic<int> tensors = 0;            ///< Counts the tensors that show this memory. Saved ones do not.
  std::atomic<bool> has_variable = false;  ///< A tensor that shows it has collected gradients.
  std::atomic<bool> is_updated_in_parts =
      false;                                   ///< Each replica updates a part, and then gathers the others.
  std::atomic<bool> is_written_whole = false;  ///< A replica has written to it in any other way.
  bool is_from_shard = false;         ///< Its values are computed from a part of a batch. See BatchSplit.
  bool is_read_only = false;          ///< It is a copy that a user may take for a view.
  int number_in_trace = -1;           ///< Given by the trace that made it.
  std::weak_ptr<ShardedTable> table;  ///< If it holds one replica's rows of that.

 private:
  /// What few blocks have.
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
  bool is_imagined_ = false, is_released_ = false;
};

}  // namespace tare
